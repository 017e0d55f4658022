//! Why LLVM could not be run at all. What goes wrong inside LLVM is a `Failure`.

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error("{0}")]
    Unavailable(String),
}
