//! The explorer: a local web server over a warehouse.

mod access;
mod answers;
mod jobs;
mod request;
mod selection;
mod sql;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::error::{Error, ErrorKind, Result};
use crate::render::html;
use crate::symbolize::find::sources::Sources;
use crate::warehouse::{Warehouse, WarehouseFile};
use access::AccessControl;
use answers::Answers;
use jobs::Jobs;
use request::ApiRequest;

const MAX_REQUEST_BYTES: usize = 1 << 20;
/// `accept` keeps failing while the process is out of file descriptors, so wait before the next
/// try.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

type Response = hyper::Response<Full<Bytes>>;

/// A read-only web page over a warehouse, for this machine alone. It needs the feature `serve`.
pub struct Explorer {
    listener: TcpListener,
    server: Arc<Server>,
}

struct Server {
    access: AccessControl,
    jobs: Jobs,
    answers: Answers,
}

impl Explorer {
    /// Listens on 127.0.0.1. Port 0 picks a free one. The page can show the source files that a
    /// profile names, if they are under `source_folders`.
    pub fn bind(
        warehouse: impl Into<WarehouseFile>,
        port: u16,
        source_folders: &[PathBuf],
    ) -> Result<Self> {
        let warehouse = warehouse.into();
        Warehouse::open(warehouse.clone())?;
        let answers = Answers::new(warehouse, Sources::only_in(source_folders)?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            let problem = format!("cannot listen on port {port}: {error}");
            Error::refused(ErrorKind::Io, problem, "the port number 0 picks a free one")
                .caused_by(error)
        })?;
        let access = listener
            .local_addr()
            .and_then(|address| AccessControl::new(address.port()))
            .map_err(failure)?;
        Ok(Self { listener, server: Arc::new(Server { access, jobs: Jobs::default(), answers }) })
    }

    /// The address of the page. It holds the secret without which nothing is served.
    pub fn url(&self) -> String {
        self.server.access.url()
    }

    /// Serves until the process ends. It returns only if it cannot start.
    pub fn run(self) -> Result<()> {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_io().enable_time().build();
        runtime.and_then(|runtime| runtime.block_on(self.accept())).map_err(failure)
    }

    async fn accept(self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            let server = Arc::clone(&self.server);
            let service = service_fn(move |request| {
                let server = Arc::clone(&server);
                async { Ok::<_, Infallible>(server.respond(request).await) }
            });
            tokio::spawn(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    }
}

impl Server {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response {
        if let Err(reason) = self.access.check(&request) {
            return response(StatusCode::FORBIDDEN, "text/plain", reason.to_owned());
        }
        let endpoint = request.uri().path().strip_prefix("/api/").map(str::to_owned);
        match (request.method(), endpoint) {
            (&Method::GET, None) if request.uri().path() == "/" => {
                response(StatusCode::OK, "text/html; charset=utf-8", html::page(None))
            }
            (&Method::POST, Some(endpoint)) => {
                match self.answer(endpoint, request.into_body()).await {
                    Ok(json) => response(StatusCode::OK, "application/json", json),
                    Err(error) => {
                        let json =
                            serde_json::json!({ "error": error, "excerpt": error.excerpt() });
                        response(StatusCode::BAD_REQUEST, "application/json", json.to_string())
                    }
                }
            }
            _ => {
                response(StatusCode::NOT_FOUND, "text/plain", "There is no such page.\n".to_owned())
            }
        }
    }

    async fn answer(self: Arc<Self>, endpoint: String, body: Incoming) -> Result<String> {
        let unreadable = |error: &dyn std::fmt::Display| {
            Error::argument(
                format!("the request cannot be read: {error}"),
                "send a JSON object of at most 1 MiB",
            )
        };
        let body = Limited::new(body, MAX_REQUEST_BYTES)
            .collect()
            .await
            .map_err(|error| unreadable(&error))?;
        let request: ApiRequest =
            serde_json::from_slice(&body.to_bytes()).map_err(|error| unreadable(&error))?;
        if endpoint == "progress" {
            return Ok(serde_json::json!(self.jobs.progress(&request.job)).to_string());
        }
        let time_limit = (endpoint == "sql").then_some(sql::TIME_LIMIT);
        let server = Arc::clone(&self);
        let name = request.job.clone();
        let work =
            move |job: &jobs::Job| Ok(server.answers.answer(&endpoint, &request, job)?.to_string());
        self.jobs.run(name, time_limit, work).await
    }
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // The address holds the token.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn failure(error: io::Error) -> Error {
    let hint = "check the limits on open files and threads";
    Error::refused(ErrorKind::Io, format!("cannot start the server: {error}"), hint)
        .caused_by(error)
}
