//! Every limit, on every interface and on all that the server calls.

mod doors;
mod floods;
#[cfg(target_os = "linux")]
mod memory;
mod replies;
mod requests;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}
