//! The reference deployment: every default adapter, assembled from a [`Config`].
//!
//! This is the one place that knows all the adapters. Read it as a recipe for a deployment of your own.

mod data_dir;
mod first_keys;
mod listener;
mod models;
mod reload;
mod routes;
mod stored_definitions;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use navigator_core::{Digest, Error, Navigator, NavigatorBuilder, Result, Secret};
use navigator_rank::HybridIndex;
use navigator_store::SqlStore;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub use self::data_dir::DataFolder;
use self::first_keys::Declarations;
pub use self::first_keys::FirstKey;
use self::listener::Listener;
use self::models::OnDownload;
pub use self::stored_definitions::StoredDefinitions;
use crate::admin::Metrics;
use crate::admin::condition::SharedCondition;
use crate::config::Config;
use crate::config::tls::Tls;
use crate::connect::{BrowserIdentity, Pages};
use crate::endpoint::Endpoint;
use crate::managed::Definitions;
use crate::oauth::Links;
use crate::sinks::TracingSink;
use crate::upstream::McpConnector;

type Customize = Box<dyn FnOnce(NavigatorBuilder) -> NavigatorBuilder + Send>;

/// Starts a [`Gateway`] in one of three ways.
#[must_use]
pub struct GatewayBuilder {
    config: Config,
    on_download: Option<OnDownload>,
    customize: Option<Customize>,
    #[cfg(feature = "scripts")]
    script_worker: Option<crate::scripts::Worker>,
    /// Counts events when there is a route to show them.
    metrics: Option<Arc<Metrics>>,
}

/// A running engine with its store, and the HTTP server in front of it if there is one.
pub struct Gateway {
    navigator: Navigator,
    links: Links,
    store: Arc<SqlStore>,
    url: String,
    data_dir: Option<PathBuf>,
    fingerprint: Digest,
    /// As configured, so empty if the key is generated.
    encryption_keys: Mutex<Vec<Secret>>,
    declarations: Mutex<Declarations>,
    definitions: Arc<Definitions>,
    definitions_watch: Option<AbortOnDropHandle<()>>,
    condition: SharedCondition,
    key_watch: Option<AbortOnDropHandle<()>>,
    shutdown_grace: Duration,
    generated_admin_token: Option<Secret>,
    endpoint: Option<Endpoint>,
    listener: Option<Listener>,
}

impl GatewayBuilder {
    /// Is told the bytes done and the total while the embedding model is downloaded.
    pub fn on_download(mut self, report: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        self.on_download = Some(Arc::new(report));
        self
    }

    /// Names the program that runs scripts, within the `[scripts]` limits. A navigator with `scripts` needs one.
    #[cfg(feature = "scripts")]
    pub fn script_worker(mut self, worker: crate::scripts::Worker) -> Self {
        self.script_worker = Some(worker);
        self
    }

    /// Has the last word on the engine's builder, to add a layer or a sink or to replace an adapter.
    pub fn customize(mut self, change: impl FnOnce(NavigatorBuilder) -> NavigatorBuilder + Send + 'static) -> Self {
        self.customize = Some(Box::new(change));
        self
    }

    /// Serves every route on the configured address.
    pub async fn serve(mut self) -> Result<Gateway> {
        let metrics = self.metrics.insert(Arc::default()).clone();
        let settings = self.config.settings.clone();
        let tls = settings.tls.as_ref().map(Tls::acceptor).transpose()?;
        let (socket, address) = bind(settings.listen).await?;
        let mut gateway = self.assemble(settings.public_url(address), true).await?;
        let (admin_token, generated) = data_dir::admin_token(&settings)?;
        gateway.generated_admin_token = generated.then(|| admin_token.clone());
        let (routes, endpoint) = routes::all(&gateway, &settings, admin_token, metrics)?;
        gateway.endpoint = Some(endpoint);
        gateway.listener = Some(Listener::start(socket, tls, routes, &settings.limits));
        Ok(gateway)
    }

    /// Serves only the connect pages, on a free loopback port, for a process that speaks MCP over stdio.
    pub async fn serve_pages(self) -> Result<Gateway> {
        let limits = self.config.settings.limits.clone();
        let (socket, address) = bind((Ipv4Addr::LOCALHOST, 0).into()).await?;
        let mut gateway = self.assemble(format!("http://{address}"), true).await?;
        let pages = Pages::new(gateway.navigator.clone(), gateway.links.clone(), BrowserIdentity::unverified());
        let routes = routes::Routes::new(None, routes::under_hosts(pages.router(), &[]));
        gateway.listener = Some(Listener::start(socket, None, routes, &limits));
        Ok(gateway)
    }

    /// Opens no port and does no background work, for a command that does one thing and ends.
    pub async fn open(self) -> Result<Gateway> {
        let url = self.config.settings.public_url(self.config.settings.listen);
        self.assemble(url, false).await
    }

    /// An index with the configured models and weights that stores nothing, for evaluation.
    pub fn index(self) -> HybridIndex {
        let settings = self.config.settings;
        let embedder = models::embedder(&settings.embedding, self.on_download);
        let index = embedder.into_iter().fold(HybridIndex::builder(), |index, model| index.embedder(model));
        let writer = settings.language_model.map(models::language_model);
        writer.into_iter().fold(index, |index, model| index.language_model(model)).settings(settings.ranking).build()
    }

    async fn assemble(self, url: String, background: bool) -> Result<Gateway> {
        let (data_dir, mut declarations) = (self.config.data_dir().map(PathBuf::from), Declarations::default());
        declarations.take(&self.config);
        let Config { settings, projects, fingerprint, .. } = self.config.clone();
        let store = Arc::new(data_dir::open_store(&settings).await?);
        let links = settings.link_lifetime.into_iter().fold(Links::new(&url, store.clone())?, Links::lifetime);
        let mut builder = crate::defaults::with_index(Navigator::builder(), settings.ranking.clone())
            .storage(store.clone())
            .connector(Arc::new(McpConnector::with_limits(settings.limits.connector())))
            .authorizer(Arc::new(links.clone()))
            .limits(settings.limits.engine())
            .recording(settings.events.clone())
            .background_work(background);
        if let Some(embedder) = models::embedder(&settings.embedding, self.on_download) {
            builder = builder.embedder(embedder);
        }
        if let Some(model) = settings.language_model {
            builder = builder.language_model(models::language_model(model));
        }
        if let Some(metrics) = self.metrics {
            builder = builder.event_sink(metrics);
        }
        #[cfg(feature = "scripts")]
        if let Some(worker) = self.script_worker {
            builder = builder.script_runner(Arc::new(crate::scripts::Sandbox::new(worker, settings.scripts)?));
        }
        if let Some(retention) = settings.audit.retention {
            builder = builder.audit_retention(retention);
        }
        if settings.log_events {
            builder = builder.event_sink(Arc::new(TracingSink::new()));
        }
        if let Some(webhook) = &settings.approval_webhook {
            builder = builder.approval_listener(Arc::new(webhook.listener()?));
        }
        if let Some(otel) = &settings.otel {
            builder = builder.event_sink(otel.sink()?);
        }
        builder = projects.into_iter().fold(builder, NavigatorBuilder::project);
        if let Some(customize) = self.customize {
            builder = customize(builder);
        }
        let navigator = builder.build().await?;
        let definitions = Arc::new(Definitions::new(navigator.clone(), &self.config));
        if let Err(error) = definitions.refresh().await {
            navigator.shutdown().await;
            return Err(error);
        }
        let condition = SharedCondition::default();
        let watch = || tokio::spawn(reload::watch_encryption_keys(store.clone(), condition.clone()));
        Ok(Gateway {
            key_watch: background.then(watch).map(AbortOnDropHandle::new),
            definitions_watch: background.then(|| AbortOnDropHandle::new(tokio::spawn(definitions.clone().watch()))),
            definitions,
            navigator,
            links,
            store,
            url,
            data_dir,
            fingerprint,
            encryption_keys: Mutex::new(settings.encryption_keys),
            declarations: Mutex::new(declarations),
            condition,
            shutdown_grace: settings.shutdown_grace,
            generated_admin_token: None,
            endpoint: None,
            listener: None,
        })
    }
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = async {
        let socket = tokio::net::TcpSocket::new_v4()
            .and_then(|v4| if address.is_ipv4() { Ok(v4) } else { tokio::net::TcpSocket::new_v6() })?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?;
        listener.local_addr().map(|address| (listener, address))
    };
    bound.await.map_err(|error| Error::unavailable(format!("can't listen on {address}: {error}")))
}

impl Gateway {
    /// Starts to assemble a gateway.
    pub fn builder(config: Config) -> GatewayBuilder {
        GatewayBuilder {
            config,
            on_download: None,
            customize: None,
            #[cfg(feature = "scripts")]
            script_worker: None,
            metrics: None,
        }
    }

    /// The engine.
    pub fn navigator(&self) -> &Navigator {
        &self.navigator
    }

    /// What makes authentication links.
    pub fn links(&self) -> &Links {
        &self.links
    }

    /// The database.
    pub fn store(&self) -> &SqlStore {
        &self.store
    }

    /// The public URL, without a closing slash. The MCP endpoint is at `/mcp` under it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The address that it listens on, unless it was [opened](GatewayBuilder::open) without a port.
    pub fn address(&self) -> Option<SocketAddr> {
        self.listener.as_ref()?.address
    }

    /// The admin token, if it was generated at this start.
    pub fn generated_admin_token(&self) -> Option<&Secret> {
        self.generated_admin_token.as_ref()
    }

    /// A link that signs one browser in to the console as the admin. It works once, within half an hour.
    pub async fn sign_in_link(&self) -> Result<Secret> {
        crate::admin::sign_in_link(&self.navigator, &self.url).await
    }

    /// Why stored definitions are not used, each after its project's name.
    pub fn unused_definitions(&self) -> Vec<String> {
        self.definitions.all_problems().into_iter().map(|(project, problem)| format!("{project}: {problem}")).collect()
    }

    /// Stops listening, lets requests in flight finish within `shutdown_grace`, and then stops the engine.
    pub async fn shutdown(self) {
        self.endpoint.inspect(Endpoint::close);
        if let Some(listener) = self.listener {
            listener.drain(self.shutdown_grace).await;
        }
        drop((self.key_watch, self.definitions_watch));
        self.navigator.shutdown().await;
        // A database that is down must not hold up the exit.
        let _ = tokio::time::timeout(Duration::from_secs(2), self.store.close()).await;
    }
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gateway").field("url", &self.url).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for GatewayBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GatewayBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
