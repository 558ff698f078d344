name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Mesa's lavapipe, which scripts/test installs.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: scripts/install libopenmpi-dev openmpi-bin libclang-dev
      - run: scripts/test --features mpi
      - run: cargo clippy --locked --workspace --all-targets --features mpi -- -D warnings
      - run: scripts/check-package

  # Neither backend has f64. On Windows the only adapter is WARP.
  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, backend: metal }
          - { os: windows-latest, backend: dx12 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      WGPU_BACKEND: ${{ matrix.backend }}
      RUSTFLAGS: -D warnings
    steps:
      - uses: actions/checkout@v4
      - run: cargo run --locked --release -- adapters --check
      - run: cargo test --locked --release --no-fail-fast
      - run: cargo test --locked --release --test suite -- --ignored
