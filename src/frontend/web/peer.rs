//! Finds out which user's process is at the other end of a connection.
//!
//! The token is not enough: a browser sends a cookie to every port of 127.0.0.1, so another user's server there could
//! get ours.

use std::net::SocketAddr;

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
        let is_another_user =
            stream.io().local_addr().is_ok_and(|server| is_another_user(*stream.remote_addr(), server));
        Self { is_another_user }
    }
}

#[cfg(not(target_os = "linux"))]
fn is_another_user(_peer: SocketAddr, _server: SocketAddr) -> bool {
    false
}

#[cfg(target_os = "linux")]
fn is_another_user(peer: SocketAddr, server: SocketAddr) -> bool {
    // Listing every socket takes some ten milliseconds, so it is left for kernels that cannot be asked about one.
    let owner = owner_by_netlink(peer, server).or_else(|| owner_in_tables(peer.port(), server.port()));
    // Root is let in, since it can read the token anyway and forwards ports for containers.
    owner.is_some_and(|user| user != 0 && user != rustix::process::geteuid().as_raw())
}

/// Returns the id of the user who owns the socket at `from` that is connected to `to`.
#[cfg(target_os = "linux")]
fn owner_by_netlink(from: SocketAddr, to: SocketAddr) -> Option<u32> {
    use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
    use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
    use netlink_packet_sock_diag::{AF_INET, IPPROTO_TCP, SockDiagMessage};

    let socket_id = SocketId {
        source_address: from.ip(),
        source_port: from.port(),
        destination_address: to.ip(),
        destination_port: to.port(),
        interface_id: 0,
        // This value matches any socket.
        cookie: [0xff; 8],
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: AF_INET,
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    let kernel = netlink_sys::Socket::new(netlink_sys::protocols::NETLINK_SOCK_DIAG).ok()?;
    kernel.send_to(&bytes, &netlink_sys::SocketAddr::new(0, 0), 0).ok()?;
    let (reply, _) = kernel.recv_from_full().ok()?;
    match NetlinkMessage::deserialize(&reply).ok()?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(socket)) => Some(socket.header.uid),
        _ => None,
    }
}

/// Returns the id of the user who owns the loopback socket at port `from` that is connected to port `to`.
#[cfg(target_os = "linux")]
fn owner_in_tables(from: u16, to: u16) -> Option<u32> {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default()).concat();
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn our_own_connection_is_ours_by_either_method() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = std::net::TcpStream::connect(server).unwrap();
        let peer = client.local_addr().unwrap();
        let us = Some(rustix::process::geteuid().as_raw());
        assert_eq!(owner_in_tables(peer.port(), server.port()), us);
        assert_eq!(owner_by_netlink(peer, server), us);
        assert!(!is_another_user(peer, server));
    }
}
