//! Whose process is at the other end of a connection.
//!
//! A browser sends a cookie to every port of 127.0.0.1, so another user's server there could get ours.

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use tokio::net::TcpListener;

#[derive(Clone, Copy)]
pub struct Peer {
    /// Only Linux can tell.
    pub is_another_user: bool,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        let theirs = stream.remote_addr().port();
        let ours = stream.io().local_addr().map_or(0, |address| address.port());
        let tables =
            ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default()).concat();
        // Root can read the token anyway, and forwards ports for containers.
        let is_another = |user| user != 0 && Some(user) != owner(&tables, ours, 0);
        Self { is_another_user: owner(&tables, theirs, ours).is_some_and(is_another) }
    }
}

/// The user of the loopback socket at port `from` that is connected to port `to`. A listening one has 0 there.
fn owner(tables: &str, from: u16, to: u16) -> Option<u32> {
    let local = format!("7F:{from:04X}");
    let remote = format!(":{to:04X}");
    tables.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, its, other, _, _, _, _, user, ..] if its.ends_with(&local) && other.ends_with(&remote) => user.parse().ok(),
        _ => None,
    })
}
