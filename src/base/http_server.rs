//! An HTTP/1 server on loopback, for a handler that takes a whole request and may block.
//!
//! The tests compile this file too, so it uses nothing else of the crate.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::time::timeout;

/// How long the head of a request may take to arrive, and again its body.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a client may go on sending after the last answer.
const LINGER: Duration = Duration::from_secs(2);
const REST_AFTER_ERROR: Duration = Duration::from_millis(50);

pub type Request = hyper::Request<Result<Bytes, BadBody>>;
pub type Response = hyper::Response<Vec<u8>>;
type Handler = Arc<dyn Fn(Request) -> Response + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum BadBody {
    TooLarge,
    /// It was cut short, wrongly chunked or too slow.
    Incomplete,
}

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Port 0 is any free one. Each call of `handler` has a thread to itself.
    pub fn start(
        port: u16,
        most_body_bytes: usize,
        handler: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
        let address = listener.local_addr()?;
        runtime.spawn(accept(listener, most_body_bytes, Arc::new(handler)));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let _ = runtime.block_on(stopped);
            // A handler may be waiting for news, and is not waited for.
            runtime.shutdown_background();
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    /// The port is free once this returns.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// The value of a header, or "" if it is absent or not text.
pub fn header<'r>(request: &'r Request, name: &str) -> &'r str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A status or header that HTTP does not allow makes it an empty 500.
pub fn response<'h>(
    status: u16,
    headers: impl IntoIterator<Item = (&'h str, &'h str)>,
    body: impl Into<Vec<u8>>,
) -> Response {
    let start = hyper::Response::builder().status(status);
    let head = headers.into_iter().fold(start, |head, (name, value)| head.header(name, value));
    head.body(body.into()).unwrap_or_else(|_| response(500, [], []))
}

async fn accept(listener: TcpListener, most_body_bytes: usize, handler: Handler) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(converse(socket, most_body_bytes, handler.clone()))),
            // Descriptors may have run out, until another connection ends.
            Err(_) => tokio::time::sleep(REST_AFTER_ERROR).await,
        }
    }
}

async fn converse(mut socket: TcpStream, most_body_bytes: usize, handler: Handler) {
    let service = hyper::service::service_fn(move |request: hyper::Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, read(body, most_body_bytes).await);
            let answer = tokio::task::spawn_blocking(move || handler(request)).await;
            io::Result::Ok(answer.unwrap_or_else(|_| response(500, [], [])).map(Full::<Bytes>::from))
        }
    });
    // hyper answers a malformed request itself, and a client that has left needs no answer.
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .half_close(true)
        .serve_connection(TokioIo::new(&mut socket), service)
        .await;
    // Closing with unread bytes would reset the connection, and the client could lose its refusal.
    let _ = timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
}

async fn read(body: Incoming, most_bytes: usize) -> Result<Bytes, BadBody> {
    if body.size_hint().lower() > most_bytes as u64 {
        return Err(BadBody::TooLarge);
    }
    match timeout(PATIENCE, Limited::new(body, most_bytes).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(BadBody::TooLarge),
        _ => Err(BadBody::Incomplete),
    }
}
