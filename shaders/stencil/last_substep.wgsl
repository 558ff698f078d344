// A step's last substep. It examines what it stores, which spares the next dt a pass of its own.

fn visit() {
    let q = update();
    store(q);
    examine(q);
}
