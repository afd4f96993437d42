//! What the kubelet asks.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::{PORT, PROBE_PORT};

/// A pod's two ports, on every address of either family.
pub struct Ports {
    pub flight: TcpListener,
    pub probes: TcpListener,
}

impl Ports {
    pub async fn bind() -> std::io::Result<Self> {
        let bind = |port: u16| async move {
            let anywhere = [std::net::Ipv6Addr::UNSPECIFIED.into(), [0; 4].into()];
            TcpListener::bind(&anywhere.map(|ip| std::net::SocketAddr::new(ip, port))[..]).await
        };
        Ok(Self { flight: bind(PORT).await?, probes: bind(PROBE_PORT).await? })
    }
}

/// Answers `/live`, and `/ready` as `is_ready` says, until the future is dropped.
pub async fn serve(listener: TcpListener, is_ready: watch::Receiver<bool>) -> anyhow::Result<()> {
    let ready = move || {
        let is_ready = *is_ready.borrow();
        async move { if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE } }
    };
    let routes = Router::new().route("/live", get(async || ())).route("/ready", get(ready));
    Ok(axum::serve(listener, routes).await?)
}
