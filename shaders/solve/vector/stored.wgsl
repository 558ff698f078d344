// A vector in the grid's precision.

alias Entry = Stored;

fn value_of(entry: Entry) -> Real {
    return widen(entry);
}
