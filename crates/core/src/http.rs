//! Builds HTTP clients, and opens loopback ports for our own servers.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::Url;
use tokio::net::TcpListener;

use crate::error::{Code, Error, Result};

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// Builds a client for an API. It follows no redirect, since one would carry the API key to wherever it points.
pub fn client(server: &Url) -> Result<reqwest::Client> {
    build(server, reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()))
}

/// Builds a client for downloads. It follows redirects, and drops its bearer token if one leads to another host.
pub fn downloader(server: &Url) -> Result<reqwest::Client> {
    build(server, reqwest::Client::builder().read_timeout(Duration::from_secs(300)))
}

/// Listens on a loopback port. Port 0 picks a free one.
pub async fn listen(port: u16) -> Result<(TcpListener, SocketAddr)> {
    let bound =
        TcpListener::bind(("127.0.0.1", port)).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let refused = |cause| Error::new(Code::Io, format!("Could not listen on 127.0.0.1:{port}: {cause}."));
    bound.map(|(address, listener)| (listener, address)).map_err(refused)
}

fn build(server: &Url, http: reqwest::ClientBuilder) -> Result<reqwest::Client> {
    let mut http =
        http.user_agent(concat!("bugjury/", env!("CARGO_PKG_VERSION"))).connect_timeout(Duration::from_secs(15));
    if is_loopback(server) {
        http = http.no_proxy();
    }
    if server.scheme() == "http" {
        // Plain HTTP must work on a machine with no certificate store, and need not load one.
        http = http.tls_certs_only([]);
        // A new connection costs little here, and llama.cpp closes its own after each stream without saying so.
        http = http.pool_max_idle_per_host(0);
    }
    http.build().map_err(|cause| Error::new(Code::Io, format!("Could not set up HTTPS: {}.", root_cause(&cause))))
}

/// Returns the message of the innermost error in the chain of sources.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
