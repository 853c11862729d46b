//! A call's report from the end of the call until the reply's room has been shared out.
//!
//! A large result is kept and cut down as soon as its call ends, so that a batch never holds many of them.

use std::sync::Arc;

use serde_json::Value;

use super::budget::Budget;
use super::report::{CallReport, is_binary};
use crate::call::{Cause, Failure};
use crate::domain::text_block;
use crate::registry::View;
use crate::results::{
    self, Document, KeptResults, More, Page, ResultView, Selection, Source, block_size, drop_repeats, json_size,
};
use crate::text::shorten;
use crate::{EventId, ToolError, ToolResult};

/// What stands for a binary block in the reply's text, besides its type and address.
const ATTACHMENT_BYTES: usize = 70;
const HAS_RUN: &str = " The call has run.";

pub(super) struct Draft {
    /// Whole, or with only its binary blocks.
    pub(super) report: CallReport,
    pages: Option<Box<(Selection, Rest)>>,
}

/// Where the rest of a paged result is.
enum Rest {
    Kept(Result<String, &'static str>),
    /// It is small, and need not be kept if the page holds it all.
    Held(Arc<Document>),
}

impl Draft {
    pub(super) fn is_paged(&self) -> bool {
        self.pages.is_some()
    }
}

impl From<CallReport> for Draft {
    fn from(report: CallReport) -> Self {
        Self { report, pages: None }
    }
}

/// Makes the reports of one batch.
#[derive(Clone, Copy)]
pub(super) struct Drafter<'a> {
    pub(super) kept: &'a KeptResults,
    pub(super) view: &'a View,
    pub(super) batch: EventId,
    pub(super) budget: Budget,
}

impl Drafter<'_> {
    pub(super) async fn success(
        self,
        mut report: CallReport,
        mut result: ToolResult,
        wanted: Option<ResultView>,
    ) -> Draft {
        let size = drop_repeats(&mut result, self.budget.per_call) + text_size(&result.content);
        (report.ok, report.content, report.structured_content) = (true, result.content, result.structured_content);
        report.long_text = result.long_text;
        match wanted {
            None if size <= self.budget.per_call => report.into(),
            wanted => Box::pin(self.paged(report, wanted.unwrap_or_default())).await,
        }
    }

    pub(super) async fn failure(self, mut report: CallReport, Failure { error, cause }: Failure) -> Draft {
        report.error = Some(error);
        let Cause::Result(mut result) = cause else { return report.into() };
        let size = drop_repeats(&mut result, self.budget.per_call) + text_size(&result.content);
        (report.content, report.structured_content) = (result.content, result.structured_content);
        if size > self.budget.per_call {
            let document = take_document(&mut report);
            report.more = Some(with_id(More::default(), self.keep(&report, &document).await));
        }
        // The text is in the error's message already.
        report.content.retain(|block| block["type"] != "text");
        report.into()
    }

    /// A page of a kept result.
    pub(super) async fn kept(self, report: CallReport, id: String, wanted: Option<ResultView>) -> Draft {
        match self.kept.read(self.source(&report), &id).await {
            Ok(document) => {
                self.select(CallReport { ok: true, ..report }, document, wanted.unwrap_or_default(), Some(id)).await
            }
            Err(error) => CallReport { error: Some(error), ..report }.into(),
        }
    }

    /// The reports, which together stay within the budget, and leave a share for each call that is still `waiting`.
    pub(super) async fn finish(self, mut drafts: Vec<Draft>, waiting: usize) -> Vec<CallReport> {
        let measure = |draft: &mut Draft| if self.budget.is_bounded() { self.want(draft) } else { 0 };
        let wants: Vec<_> = drafts.iter_mut().map(measure).chain(vec![usize::MAX; waiting]).collect();
        let mut reports = Vec::with_capacity(drafts.len());
        for ((draft, share), want) in drafts.into_iter().zip(self.budget.share(&wants)).zip(wants) {
            let fits = want <= share && draft.pages.is_none();
            reports.push(if fits { draft.report } else { Box::pin(self.fit(draft, share)).await });
        }
        reports
    }

    async fn paged(self, mut report: CallReport, wanted: ResultView) -> Draft {
        let document = take_document(&mut report);
        self.select(report, document, wanted, None).await
    }

    async fn select(self, report: CallReport, document: Document, wanted: ResultView, id: Option<String>) -> Draft {
        let document = Arc::new(document);
        let selection = results::select(&document, wanted, self.budget.per_call).await;
        let is_whole = |selection: &Selection| selection.page(self.budget.room(usize::MAX)).more.is_none();
        let rest = match id {
            Some(id) => Rest::Kept(Ok(id)),
            None if selection.as_ref().is_ok_and(is_whole) => Rest::Held(document),
            None => Rest::Kept(self.keep(&report, &document).await),
        };
        match selection {
            Ok(selection) => Draft { report, pages: Some(Box::new((selection, rest))) },
            Err(mut error) => {
                let more = with_id(More::default(), self.id(&report, rest).await);
                if more.result_id.is_some() {
                    error.message.push_str(" Send `result_id` in place of `parameters`, with another view.");
                }
                CallReport { ok: false, error: Some(error), more: Some(more), ..report }.into()
            }
        }
    }

    /// The bytes that a draft would take if it had all the room.
    fn want(self, draft: &mut Draft) -> usize {
        let page = draft.pages.as_ref().map(|pages| pages.0.page(self.budget.room(usize::MAX)));
        // A page is cut with room for the longest `more`, so it is given that too.
        size(&mut draft.report)
            + page.map_or(0, |page| json_size(&(page.content, page.structured_content, page.more)) + 100)
    }

    async fn fit(self, mut draft: Draft, share: usize) -> CallReport {
        match (&draft.pages, &draft.report.more) {
            _ if !draft.report.ok => {}
            (None, None) => draft = self.paged(draft.report, ResultView::default()).await,
            // It was cut to its share before its batch paused.
            (None, Some(_)) => return draft.report,
            (Some(_), _) => {}
        }
        let Draft { mut report, pages } = draft;
        let Some((selection, rest)) = pages.map(|pages| *pages) else { return self.fit_error(report, share).await };
        // A note on why the rest is lost takes the place of the id.
        let lost = if let Rest::Kept(Err(why)) = &rest { why.len() + HAS_RUN.len() } else { 0 };
        let Page { mut content, structured_content, more } =
            selection.page(self.budget.room(share.saturating_sub(size(&mut report) + lost)));
        if let Some(more) = more {
            report.more = Some(with_id(more, self.id(&report, rest).await));
        }
        content.append(&mut report.content);
        CallReport { content, structured_content, ..report }
    }

    /// Drops an error's hints, and then keeps what is still too long for the agent to page through.
    async fn fit_error(self, mut report: CallReport, share: usize) -> CallReport {
        let hints: [fn(&mut ToolError); 3] =
            [|error| error.examples.clear(), |error| error.input_schema = None, |error| error.did_you_mean = [].into()];
        for drop_hint in hints {
            if size(&mut report) > share {
                report.error.iter_mut().for_each(drop_hint);
            }
        }
        let message = report.error.as_ref().map(|error| error.message.clone()).unwrap_or_default();
        let has_data = report.structured_content.is_some() || text_size(&report.content) > 0;
        if size(&mut report) > share && report.more.is_none() && (has_data || message.len() > 200) {
            report.content.insert(0, text_block(message.clone()));
            let document = take_document(&mut report);
            report.more = Some(with_id(More::default(), self.keep(&report, &document).await));
        }
        let mut bytes = message.len();
        while bytes > 0 && size(&mut report) > share {
            bytes = bytes.saturating_sub((size(&mut report) - share).div_ceil(2));
            report.error.iter_mut().for_each(|error| error.message = shorten(&message, bytes));
        }
        report
    }

    async fn id(self, report: &CallReport, rest: Rest) -> Result<String, &'static str> {
        match rest {
            Rest::Kept(id) => id,
            Rest::Held(document) => self.keep(report, &document).await,
        }
    }

    async fn keep(self, report: &CallReport, document: &Document) -> Result<String, &'static str> {
        Box::pin(self.kept.keep(self.source(report), self.batch, document)).await
    }

    fn source<'r>(self, report: &'r CallReport) -> Source<'r>
    where
        Self: 'r,
    {
        Source { view: self.view, server: &report.server_name, tool: &report.tool_name }
    }
}

fn with_id(more: More, id: Result<String, &'static str>) -> More {
    match id {
        Ok(id) => More { result_id: Some(id), ..more },
        Err(why) => More { note: Some(format!("{why}{HAS_RUN}")), ..more },
    }
}

/// Takes all but the binary blocks out of a report.
fn take_document(report: &mut CallReport) -> Document {
    let text;
    (report.content, text) = std::mem::take(&mut report.content).into_iter().partition(is_binary);
    Document::of(text, report.structured_content.take())
}

fn text_size(content: &[Value]) -> usize {
    content.iter().filter(|block| !is_binary(block)).map(block_size).sum()
}

/// The bytes of a report in the reply's text, where a binary block is only named.
fn size(report: &mut CallReport) -> usize {
    let content = std::mem::take(&mut report.content);
    let block = |block: &Value| match is_binary(block) {
        true => {
            let described = block.get("resource").unwrap_or(block);
            ATTACHMENT_BYTES + json_size(&[&described["mimeType"], &described["uri"]])
        }
        false => json_size(block) + 1,
    };
    let size = json_size(report) + content.iter().map(block).sum::<usize>();
    report.content = content;
    size
}
