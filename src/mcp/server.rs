//! The requests that the server answers.
//!
//! This is a bare `Service`, because `rmcp`'s `ServerHandler` would also answer `server/discover`
//! and offer protocol 2026-07-28, under which Claude Code drops channel notifications.

use rmcp::model::{
    ClientNotification, ClientRequest, CustomResult, ErrorCode, ErrorData, Implementation, InitializeResult,
    JsonObject, ProtocolVersion, ServerCapabilities, ServerResult,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{RoleServer, Service};

use super::catalog::{self, Offer};
use super::channel::Channel;
use super::failure::Failure;
use super::tools::Tools;
use crate::harness::notices::report;

const PROTOCOLS: [&str; 5] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];

pub struct Server {
    pub tools: Option<(Tools, Offer)>,
    pub channel: Option<Channel>,
}

impl Service<RoleServer> for Server {
    async fn handle_request(
        &self,
        request: ClientRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        match request {
            ClientRequest::InitializeRequest(request) => {
                let asked = Some(request.params.protocol_version).filter(|asked| PROTOCOLS.contains(&asked.as_str()));
                let info = self.get_info().with_protocol_version(asked.unwrap_or(ProtocolVersion::V_2025_11_25));
                Ok(ServerResult::InitializeResult(info))
            }
            ClientRequest::PingRequest(_) => Ok(ServerResult::empty(())),
            ClientRequest::ListToolsRequest(_) => {
                let list =
                    self.tools.as_ref().map_or(serde_json::json!({"tools": []}), |(_, offer)| catalog::list(*offer));
                Ok(ServerResult::CustomResult(CustomResult(list)))
            }
            ClientRequest::CallToolRequest(request) => {
                let result = match &self.tools {
                    Some((tools, offer)) => {
                        catalog::call(tools, &request.params.name, request.params.arguments.unwrap_or_default(), *offer)
                    }
                    None => Failure::Misuse("there are no tools, since ST_AGENT is not set".into()).into_result(),
                };
                Ok(ServerResult::CustomResult(CustomResult(result)))
            }
            other if ["initialize", "ping", "tools/list", "tools/call"].contains(&other.method()) => {
                Err(ErrorData::invalid_params(format!("invalid parameters for {}", other.method()), None))
            }
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        _: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        if let (ClientNotification::InitializedNotification(_), Some(channel)) = (notification, &self.channel) {
            channel.open();
        }
        Ok(())
    }

    fn get_info(&self) -> InitializeResult {
        let mut capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        capabilities.experimental =
            self.channel.as_ref().map(|_| [("claude/channel".into(), JsonObject::new())].into());
        let mut info = InitializeResult::new(capabilities);
        info.server_info = Implementation::new("st", env!("CARGO_PKG_VERSION"));
        let desk = self.tools.as_ref().and_then(|(Tools { client, agent }, _)| {
            let desk = report::desk(client.store(), agent)?.display().to_string();
            Some(format!("You are `{agent}`. Your mail is also files on your desk, {desk}; see README.md there."))
        });
        let parts: Vec<_> = self.channel.as_ref().map(Channel::instructions).into_iter().chain(desk).collect();
        info.instructions = (!parts.is_empty()).then(|| parts.join("\n"));
        info
    }
}
