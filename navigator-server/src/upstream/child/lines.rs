//! Reads and writes a child process's pipes.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::coop::consume_budget;

use crate::upstream::failure::Failure;
use crate::upstream::link::Link;
use crate::upstream::message;

const PIPE_BYTES: usize = 64 * 1024;
/// How far past the limit a line is skipped before the process is taken to be flooding.
const MAX_SKIPPED_BYTES: usize = 256 << 20;
const KEPT_LINES: usize = 20;
const MAX_KEPT_LINE_BYTES: usize = 2048;
const MAX_KEPT_BYTES: usize = 6 * 1024;

/// The last lines that a process wrote besides its messages. They are never logged, since they may hold secrets.
#[derive(Clone, Default)]
pub(in crate::upstream) struct Output(Arc<Mutex<VecDeque<String>>>);

impl Output {
    pub(super) async fn collect(&self, stderr: ChildStderr) {
        let (mut stderr, mut line, mut continued) = (BufReader::new(stderr), Vec::new(), false);
        while read_line(&mut stderr, &mut line, MAX_KEPT_LINE_BYTES + 1).await {
            if !continued {
                self.keep(&line);
            }
            continued = !line.ends_with(b"\n");
        }
    }

    fn keep(&self, line: &[u8]) {
        // A line is kept whole or not at all, since a cut could leave part of a secret that masking would not know.
        let line = if line.len() > MAX_KEPT_LINE_BYTES { b"(a long line)" } else { line.trim_ascii_end() };
        if !line.is_empty() {
            let mut lines = self.0.lock();
            lines.push_back(String::from_utf8_lossy(line).replace(|c: char| c.is_control() && c != '\t', ""));
            while lines.len() > KEPT_LINES || lines.iter().map(String::len).sum::<usize>() > MAX_KEPT_BYTES {
                lines.pop_front();
            }
        }
    }

    pub(in crate::upstream) fn last_lines(&self) -> String {
        self.0.lock().make_contiguous().join("\n")
    }
}

/// Reads up to a line break or `most` bytes. Returns false at the end of the pipe.
async fn read_line(pipe: &mut (impl AsyncBufRead + Unpin), line: &mut Vec<u8>, most: usize) -> bool {
    // A flood must not keep other tasks from running.
    consume_budget().await;
    line.clear();
    line.shrink_to(PIPE_BYTES);
    pipe.take(most as u64).read_until(b'\n', line).await.is_ok_and(|length| length > 0)
}

/// Routes the process's messages until it closes its output.
pub(super) async fn read_messages(stdout: ChildStdout, link: &Arc<Link>, output: &Output) -> Result<(), Failure> {
    let limit = link.resources.limits.max_response_bytes;
    let (mut stdout, mut line) = (BufReader::with_capacity(PIPE_BYTES, stdout), Vec::new());
    while read_line(&mut stdout, &mut line, limit.saturating_add(1)).await {
        if line.len() > limit && !line.ends_with(b"\n") {
            // Only that line's request fails: the process and its state live on.
            let end = skip_line(&mut stdout, &line).await.ok_or_else(|| Failure::too_large(limit))?;
            if let Some(id) = message::answered_id(&line, &end) {
                link.pending.lock().answer(id, Err(Failure::too_large(limit)));
            }
            continue;
        }
        let messages = message::parse(&line);
        if messages.is_empty() {
            output.keep(&line);
        }
        messages.into_iter().for_each(|message| link.receive(message, None));
    }
    Ok(())
}

/// Reads past the rest of a line and returns its last bytes, unless it seems endless.
async fn skip_line(pipe: &mut (impl AsyncBufRead + Unpin), start: &[u8]) -> Option<Vec<u8>> {
    const END_BYTES: usize = 128;
    let (mut end, mut piece) = (start[start.len().saturating_sub(END_BYTES)..].to_vec(), Vec::new());
    for _ in 0..MAX_SKIPPED_BYTES / PIPE_BYTES {
        let more = read_line(pipe, &mut piece, PIPE_BYTES).await;
        end.extend_from_slice(&piece);
        end.drain(..end.len().saturating_sub(END_BYTES));
        if !more || end.ends_with(b"\n") {
            return Some(end);
        }
    }
    None
}

/// Writes messages until the process closes its input. One writer means that a cancelled call leaves no half line.
pub(super) async fn write_messages(mut stdin: ChildStdin, mut messages: mpsc::Receiver<Vec<u8>>) {
    while let Some(mut message) = messages.recv().await {
        message.push(b'\n');
        if stdin.write_all(&message).await.is_err() {
            return;
        }
    }
}
