// A vector in f32, whatever the grid's precision.

alias Entry = f32;

fn value_of(entry: Entry) -> Real {
    return real(entry);
}
