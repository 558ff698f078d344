//! The manual's pages, as documentation, so that their Rust blocks are doctests.
//!
//! `scripts/check_manual.py` fails if a page with such a block is missing here.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../", $path))] mod $name {})*
    };
}

pages! {
    readme: "README.md",
    advection: "docs/advection.md",
    arrays: "docs/arrays.md",
    columns: "docs/columns.md",
    embedding: "docs/embedding.md",
    kernels: "docs/kernels.md",
    multigrid: "docs/multigrid.md",
    problems: "docs/problems.md",
    solvers: "docs/solvers.md",
    stencils: "docs/stencils.md",
    subdomains: "docs/subdomains.md",
    transposes: "docs/transposes.md",
    tuning: "docs/tuning.md",
    tutorial: "docs/tutorial.md",
}
