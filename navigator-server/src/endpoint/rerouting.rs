//! Sends calls and listings to the handler's method for custom requests, the only one that may answer in raw JSON.

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, ClientRequest, CustomRequest, JsonRpcMessage};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;

/// The request that a custom request stands for.
#[derive(Clone)]
pub(super) enum Rerouted {
    Call(Box<CallToolRequestParams>),
    List,
}

fn reroute(request: &mut ClientRequest) {
    let (rerouted, extensions) = match request {
        ClientRequest::CallToolRequest(call) => {
            let params = std::mem::replace(&mut call.params, CallToolRequestParams::new(""));
            (Rerouted::Call(params.into()), &mut call.extensions)
        }
        ClientRequest::ListToolsRequest(list) => (Rerouted::List, &mut list.extensions),
        // Some clients send `null` for no arguments, which rmcp does not read as a call.
        ClientRequest::CustomRequest(call) if call.method == "tools/call" => {
            let mut fields = call.params.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
            fields.retain(|_, value| !value.is_null());
            let Ok(params) = serde_json::from_value(fields.into()) else { return };
            (Rerouted::Call(params), &mut call.extensions)
        }
        _ => return,
    };
    // rmcp would refuse a custom request named `tools/call`, as one whose parameters it could not read.
    let mut custom = CustomRequest::new("rerouted", None);
    custom.extensions = std::mem::take(extensions);
    custom.extensions.insert(rerouted);
    *request = ClientRequest::CustomRequest(custom);
}

/// A transport whose calls and listings are rerouted.
pub(super) struct Rerouting<T>(pub(super) T);

impl<T: Transport<RoleServer>> Transport<RoleServer> for Rerouting<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let mut message = self.0.receive().await?;
        if let JsonRpcMessage::Request(request) = &mut message {
            reroute(&mut request.request);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}
