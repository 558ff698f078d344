//! halocline inside a desktop tool: paint materials and heat, and watch the implicit solve.
//!
//! eframe owns the device, with WebGPU's default limits. The picture is drawn from the solver's buffer.

mod plate;
mod plot;
mod shaders;

use std::time::Duration;

use eframe::egui::{self, Pos2, Sense, Slider, Ui, vec2};
use halocline::Method;

use plate::{Paint, Plate};

const BRUSHES: [(&str, Paint); 5] = [
    ("Heater", Paint { heating: 900.0, ..Paint::PLAIN }),
    ("Cooler", Paint { heating: -900.0, ..Paint::PLAIN }),
    ("Conductor", Paint { conductivity: 50.0, ..Paint::PLAIN }),
    ("Insulator", Paint { conductivity: 0.01, ..Paint::PLAIN }),
    ("Eraser", Paint::PLAIN),
];
const METHODS: [(&str, Method); 4] = [
    ("Multigrid", Method::Multigrid),
    ("CG", Method::Cg),
    ("PPCG", Method::Ppcg),
    ("Chebyshev", Method::Chebyshev),
];

struct Tool {
    plate: Plate,
    brush: Paint,
    radius: f32,
    /// Where the stroke under way has come to, in widths of the plate.
    stroke_end: Option<Pos2>,
    method: Method,
    budget_ms: u64,
    is_paused: bool,
    error: Option<halocline::Error>,
}

impl Tool {
    fn new(mut plate: Plate) -> Self {
        let (brush, method) = (BRUSHES[0].1, METHODS[0].1);
        plate.use_method(method);
        Self {
            plate,
            brush,
            radius: 0.025,
            stroke_end: None,
            method,
            budget_ms: 8,
            is_paused: false,
            error: None,
        }
    }

    fn controls(&mut self, ui: &mut Ui) {
        ui.heading("Brush");
        for (name, paint) in BRUSHES {
            ui.radio_value(&mut self.brush, paint, name);
        }
        ui.add(Slider::new(&mut self.radius, 0.005..=0.1).text("size"));
        ui.separator();
        ui.heading("Solver");
        for (name, method) in METHODS {
            if ui.radio_value(&mut self.method, method, name).changed() {
                self.plate.use_method(method);
            }
        }
        ui.add(Slider::new(&mut self.budget_ms, 1..=40).text("ms a frame"));
        ui.checkbox(&mut self.is_paused, "Pause");
        ui.separator();
        ui.heading("Residual");
        let (plate, [nx, ny]) = (&self.plate, self.plate.extent());
        plot::show(ui, &plate.last, plate.current.as_ref());
        ui.label(format!(
            "Step {} took {:.1} ms",
            plate.steps,
            1e3 * plate.last.time.as_secs_f64()
        ));
        ui.label(format!("{nx} × {ny} cells"));
        if plate.is_building() {
            ui.label("Compiling…");
        }
        if let Some(error) = &self.error {
            ui.colored_label(ui.visuals().error_fg_color, error.to_string());
        }
    }

    fn canvas(&mut self, ui: &mut Ui) {
        let [nx, ny] = self.plate.extent().map(|cells| cells as f32);
        let width = ui.available_width().min(ui.available_height() * nx / ny);
        let (rect, response) = ui.allocate_exact_size(vec2(width, width * ny / nx), Sense::drag());
        let end = response.interact_pointer_pos().map(|at| ((at - rect.min) / width).to_pos2());
        if let Some(end) = end {
            let start = self.stroke_end.unwrap_or(end);
            let dabs = (3.0 * start.distance(end) / self.radius).ceil().max(1.0);
            for dab in 1..=dabs as u32 {
                self.plate.dab(start.lerp(end, dab as f32 / dabs).into(), self.radius, self.brush);
            }
        }
        self.stroke_end = end;
        ui.painter()
            .add(eframe::egui_wgpu::Callback::new_paint_callback(rect, self.plate.shaders.clone()));
    }
}

impl eframe::App for Tool {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        egui::Panel::left("controls")
            .resizable(false)
            .exact_size(250.0)
            .show(ui, |ui| self.controls(ui));
        egui::CentralPanel::default().show(ui, |ui| self.canvas(ui));
        let mut outcome = self.plate.update();
        if !self.is_paused {
            outcome =
                outcome.and_then(|()| self.plate.advance(Duration::from_millis(self.budget_ms)));
        }
        self.error = outcome.err().or(self.error.take());
        if !self.is_paused || self.plate.is_building() {
            ui.ctx().request_repaint();
        }
    }
}

fn main() -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_inner_size([1077.0, 624.0]);
    eframe::run_native(
        "halocline",
        eframe::NativeOptions { viewport, ..Default::default() },
        Box::new(|context| {
            let state =
                context.wgpu_render_state.as_ref().ok_or("eframe is not drawing with wgpu")?;
            Ok(Box::new(Tool::new(Plate::new(state)?)))
        }),
    )
}
