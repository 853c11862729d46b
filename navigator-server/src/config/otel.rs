//! The `[otel]` table.

use std::collections::BTreeMap;
use std::sync::Arc;

use navigator_core::ports::EventSink;
use navigator_core::{Result, Secret};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "otel"), expect(dead_code))]
pub(crate) struct Otel {
    endpoint: Secret,
    service_name: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
}

impl Otel {
    #[cfg(feature = "otel")]
    pub(crate) fn sink(&self) -> Result<Arc<dyn EventSink>> {
        use crate::sinks::OtlpSink;
        let sink = self.service_name.iter().fold(OtlpSink::new(self.endpoint.expose())?, OtlpSink::service_name);
        Ok(Arc::new(self.headers.iter().try_fold(sink, |sink, (name, value)| sink.header(name, value))?))
    }

    #[cfg(not(feature = "otel"))]
    pub(crate) fn sink(&self) -> Result<Arc<dyn EventSink>> {
        Err(navigator_core::Error::invalid("this build has no OpenTelemetry: install it with `--features otel`"))
    }
}
