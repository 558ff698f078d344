// Text that a user might write, and that naga alone would turn into invalid HLSL or MSL: types under
// several names, array constructors, and `|` and `&` on bools within constructors.

alias Number = f32;
alias Pair = array<f32, 2>;
alias Couple = array<Number, 2>;
alias Square = array<Pair, 2>;
alias Arrow = vec2<f32>;

struct Flags {
    either: bool,
    both: bool,
}

const WEIGHTS = Couple(0.25, 0.75);

fn swapped(pair: Pair) -> Couple {
    return array(pair[1], pair[0]);
}

// 1 for a whole number from 0 to 1,000.
fn one(x: f32) -> f32 {
    var zeros = array(Pair(), Couple(), array<f32, 2>());
    var square = Square(Pair(x, x + 1.0), swapped(Couple(x + 3.0, x + 2.0)));
    let again = array(square[1], square[0]);
    var arrows = array(Arrow(), vec2<f32>(), Arrow(x, 1.0));
    let flags = Flags((x < 0.0) | (x >= 0.0), (x < 0.0) & (x >= 0.0));
    var checks = array(flags.either | flags.both, flags.either & flags.both);
    let step = again[0][0] - again[1][1] + zeros[i32(x) % 3][1] + arrows[i32(x) % 2].y;
    return select(7.0, step * (WEIGHTS[0] + WEIGHTS[1]), checks[0] & !checks[1]);
}
