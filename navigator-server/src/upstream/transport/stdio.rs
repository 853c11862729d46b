//! The stdio transport: a child process that reads and writes one message a line.

use std::pin::pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{FusedFuture, OptionFuture, join};
use navigator_core::CommandTransport;
use navigator_core::ports::Upstream;
use tokio::io::BufReader;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::upstream::child::{self, Output, PIPE_BYTES, Process, read_line, skip_line, write_lines};
use crate::upstream::failure::Failure;
use crate::upstream::intake::Intake;
use crate::upstream::link::{Link, Wire};
use crate::upstream::message;
use crate::upstream::resources::Resources;

const MAX_QUEUED_MESSAGES: usize = 64;
/// How long the last output and the exit status may lag behind each other.
const EXIT_REPORT_WAIT: Duration = Duration::from_millis(500);

/// Starts the process. It runs until the link stops. `output` is replaced by what this process writes.
pub(crate) async fn open(
    command: &CommandTransport,
    upstream: &Upstream,
    resources: &Arc<Resources>,
    output: &mut Output,
) -> Result<Arc<Link>, Failure> {
    // The pool has made room, but the process that gave way may still be ending.
    let permit = resources.processes.clone().acquire_owned().await.map_err(|_| Failure::closed())?;
    let mut child = child::spawn(command, upstream)?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let mut process = Process::new(child);
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { return Err(Failure::closed()) };
    let (input, messages) = mpsc::channel(MAX_QUEUED_MESSAGES);
    let link = Link::new(Wire::Child(input), &upstream.account, resources);
    *output = Output::default();
    let (supervised, output) = (link.clone(), output.clone());
    resources.tasks.spawn(async move {
        supervise(&supervised, &mut process, messages, (stdin, stdout, stderr), &output).await;
        drop(permit);
    });
    Ok(link)
}

async fn supervise(
    link: &Arc<Link>,
    process: &mut Process,
    messages: mpsc::Receiver<Vec<u8>>,
    (stdin, stdout, stderr): (ChildStdin, ChildStdout, ChildStderr),
    output: &Output,
) {
    let mut reading = pin!(read_messages(stdout, link, output).fuse());
    let mut draining = pin!(output.collect(stderr).fuse());
    // Leaving this block closes the process's input, which asks it to exit.
    let known_cause = {
        let mut writing = pin!(write_lines(stdin, messages));
        loop {
            tokio::select! {
                () = link.stop.cancelled() => break Some(Failure::closed()),
                outcome = &mut reading => break outcome.err(),
                () = &mut writing => break None,
                _ = process.exited() => break None,
                () = &mut draining => {}
            }
        }
    };
    // The pipes are read to the end, or a process that writes as it exits would block.
    let stdout = OptionFuture::from((!reading.is_terminated()).then_some(reading));
    let stderr = OptionFuture::from((!draining.is_terminated()).then_some(draining));
    let mut rest = pin!(join(stdout, stderr).fuse());
    let failure = match known_cause {
        Some(failure) => failure,
        None => {
            let (status, _) =
                tokio::join!(timeout(EXIT_REPORT_WAIT, process.exited()), timeout(EXIT_REPORT_WAIT, &mut rest));
            exit_failure(status.ok().flatten())
        }
    };
    link.end(failure.with_detail(output.last_lines()));
    let mut ending = pin!(process.end());
    tokio::select! {
        () = &mut ending => {}
        _ = &mut rest => ending.await,
    }
}

/// Routes the process's messages until it closes its output.
async fn read_messages(stdout: ChildStdout, link: &Arc<Link>, output: &Output) -> Result<(), Failure> {
    let limit = link.resources.limits.max_response_bytes;
    let (mut stdout, mut line) = (BufReader::with_capacity(PIPE_BYTES, stdout), Vec::new());
    loop {
        let mut intake = Intake::new(&**link, None);
        if !read_line(&mut stdout, &mut line, limit.saturating_add(1), &mut intake).await {
            return Ok(());
        }
        if line.len() > limit && !line.ends_with(b"\n") {
            drop(intake);
            // Only that line's request fails: the process and its state live on.
            let end = skip_line(&mut stdout, &line).await.ok_or_else(|| Failure::too_large(limit))?;
            if let Some(id) = message::answered_id(&line, &end) {
                link.pending.lock().answer(id, Err(Failure::too_large(limit)));
            }
            continue;
        }
        let messages = link.parse(line.as_slice().into(), intake).await;
        if messages.is_empty() {
            output.keep(&line);
        }
        messages.into_iter().for_each(|message| link.receive(message, None));
    }
}

fn exit_failure(status: Option<ExitStatus>) -> Failure {
    Failure::interrupted(match status {
        Some(status) => format!("the server's process ended ({status})"),
        None => "the server's process closed its standard input or output".to_owned(),
    })
}
