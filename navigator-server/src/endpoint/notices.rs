//! What a client hears while its call runs: progress and log messages.

use std::task::Poll;

use futures::{FutureExt, Stream};
use navigator_core::{LogLevel, LogMessage, LogSink, ProgressSink, ToolRequest};
use rmcp::ErrorData;
use rmcp::model::{
    CustomNotification, ProgressNotification, ProgressNotificationParam, ProgressToken, ServerNotification,
};
use serde_json::{Value, json};

pub(super) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// Notices that wait for a slow client. Further ones are dropped.
pub(super) const BUFFER: usize = 256;

/// The notices that a client has asked for.
pub(super) struct Wanted {
    pub(super) progress: Option<ProgressToken>,
    pub(super) log: Option<LogLevel>,
}

pub(super) enum Step {
    Progress(ProgressNotificationParam),
    Log(LogMessage),
    Done(Result<Value, ErrorData>),
}

impl Wanted {
    pub(super) fn is_nothing(&self) -> bool {
        self.progress.is_none() && self.log.is_none()
    }

    /// Runs a call, and yields its notices and then its answer.
    pub(super) fn follow<F>(
        self,
        mut request: ToolRequest,
        run: impl FnOnce(ToolRequest) -> F,
    ) -> impl Stream<Item = Step>
    where
        F: Future<Output = Result<Value, ErrorData>>,
    {
        let (notices, mut noticed) = tokio::sync::mpsc::channel(BUFFER);
        let reports = notices.clone();
        request.context.progress = self.progress.map(|token| {
            ProgressSink::new(move |report| {
                let mut notice = ProgressNotificationParam::new(token.clone(), report.progress);
                (notice.total, notice.message) = (report.total, report.message);
                drop(reports.try_send(Step::Progress(notice)));
            })
        });
        request.context.log =
            self.log.map(|level| LogSink::new(level, move |message| drop(notices.try_send(Step::Log(message)))));
        let (mut running, mut answer, mut last) = (Some(Box::pin(run(request))), None, f64::NEG_INFINITY);
        futures::stream::poll_fn(move |context| {
            if let Some(Poll::Ready(done)) = running.as_mut().map(|call| call.poll_unpin(context)) {
                (running, answer) = (None, Some(Step::Done(done)));
                noticed.close();
            }
            loop {
                match std::task::ready!(noticed.poll_recv(context)) {
                    // A resumed call may start counting again, and progress must not fall.
                    Some(Step::Progress(report)) if report.progress < last => {}
                    Some(Step::Progress(report)) => {
                        last = report.progress;
                        return Poll::Ready(Some(Step::Progress(report)));
                    }
                    None if running.is_some() => return Poll::Pending,
                    step => return Poll::Ready(step.or_else(|| answer.take())),
                }
            }
        })
    }
}

pub(super) fn progress(report: ProgressNotificationParam) -> ServerNotification {
    ServerNotification::ProgressNotification(ProgressNotification::new(report))
}

pub(super) fn log(message: &LogMessage) -> ServerNotification {
    ServerNotification::CustomNotification(CustomNotification::new("notifications/message", Some(json!(message))))
}
