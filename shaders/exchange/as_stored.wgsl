#expects Read

// Elements move as the source stores them.

alias Fetched = Read;

fn converted(value: Fetched) -> Read {
    return value;
}
