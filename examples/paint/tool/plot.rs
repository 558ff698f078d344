//! The residual against the iterations, on a logarithmic scale.

use eframe::egui::{Align2, Color32, FontId, Sense, Shape, Stroke, Ui, pos2, vec2};

use crate::plate::{Record, TOLERANCE};

/// The last step is drawn in grey, behind the one under way.
pub fn show(ui: &mut Ui, last: &Record, current: Option<&Record>) {
    let (response, painter) =
        ui.allocate_painter(vec2(ui.available_width(), 170.0), Sense::hover());
    painter.rect_filled(response.rect, 3.0, ui.visuals().extreme_bg_color);
    let (area, decades) = (response.rect.shrink2(vec2(8.0, 16.0)), 1.0 - TOLERANCE.log10() as f32);
    let (font, ink) = (FontId::monospace(10.0), ui.visuals().weak_text_color());
    for decade in (0..=decades as u32).step_by(2) {
        let y = area.top() + area.height() * decade as f32 / decades;
        painter.hline(area.x_range(), y, Stroke::new(1.0, ink.gamma_multiply(0.3)));
        let label = format!("1e{}", -i64::from(decade));
        painter.text(pos2(area.right(), y), Align2::RIGHT_BOTTOM, label, font.clone(), ink);
    }
    let curves = [(Some(last), Color32::GRAY), (current, Color32::ORANGE)];
    let curves =
        curves.into_iter().filter_map(|(record, colour)| Some((&record?.residuals, colour)));
    let most =
        curves.clone().filter_map(|(points, _)| points.last()).fold(1, |most, end| end.0.max(most));
    painter.text(area.right_bottom(), Align2::RIGHT_TOP, format!("{most} iterations"), font, ink);
    for (points, colour) in curves {
        let Some(&(_, first)) = points.first().filter(|(_, first)| *first > 0.0) else { continue };
        let place = |&(iterations, residual): &(u32, f64)| {
            let fallen = ((first / residual).log10() as f32 / decades).clamp(-0.1, 1.0);
            area.lerp_inside(vec2(iterations as f32 / most as f32, fallen))
        };
        painter.add(Shape::line(points.iter().map(place).collect(), Stroke::new(1.5, colour)));
    }
}
