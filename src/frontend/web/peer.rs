//! Finds out which user's process is at the other end of a connection.
//!
//! The token is not enough: a browser sends a cookie to every port of 127.0.0.1, so another user's server there could
//! get ours.

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use tokio::net::TcpListener;

#[derive(Clone, Copy)]
pub struct Peer {
    /// This can be detected only on Linux, and is false elsewhere.
    pub is_another_user: bool,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        let peer_port = stream.remote_addr().port();
        let server_port = stream.io().local_addr().map_or(0, |address| address.port());
        let tables =
            ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default()).concat();
        // Root is let in, since it can read the token anyway and forwards ports for containers.
        let is_another = |user| user != 0 && Some(user) != owner(&tables, server_port, 0);
        Self { is_another_user: owner(&tables, peer_port, server_port).is_some_and(is_another) }
    }
}

/// Returns the id of the user who owns the loopback socket at port `from` that is connected to port `to`. For a
/// listening socket, `to` is 0.
fn owner(tables: &str, from: u16, to: u16) -> Option<u32> {
    let local = format!("7F:{from:04X}");
    let remote = format!(":{to:04X}");
    tables.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local_address, remote_address, _, _, _, _, user, ..]
            if local_address.ends_with(&local) && remote_address.ends_with(&remote) =>
        {
            user.parse().ok()
        }
        _ => None,
    })
}
