//! A process under measurement, as `/proc` shows it.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::time::sleep;

/// The unit of CPU time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// A server on loopback. It is killed when dropped.
pub(crate) struct Process {
    pub(crate) address: SocketAddr,
    child: Child,
    id: u32,
    pub(crate) folder: TempDir,
}

pub(crate) fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

impl Process {
    /// Runs a command in `folder`, and waits until it listens.
    pub(crate) async fn start(command: &mut Command, address: SocketAddr, folder: TempDir) -> Result<Self> {
        let log = File::create(folder.path().join("log"))?;
        command.current_dir(&folder).env_remove("RUST_LOG").stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.kill_on_drop(true).spawn().with_context(|| format!("{command:?} could not start"))?;
        let mut process = Self { address, id: child.id().context("it has no id")?, child, folder };
        let began = Instant::now();
        while TcpStream::connect(address).await.is_err() {
            if process.child.try_wait()?.is_some() || began.elapsed() > Duration::from_secs(120) {
                bail!("{command:?} does not listen:\n{}", fs::read_to_string(process.folder.path().join("log"))?);
            }
            sleep(Duration::from_millis(2)).await;
        }
        Ok(process)
    }

    pub(crate) async fn signal(&self, name: &str) -> Result<()> {
        let kill = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id.to_string()]).status().await?;
        ensure!(kill.success(), "SIG{name} could not be sent");
        Ok(())
    }

    /// Ends it as an operator would, and hands back its files.
    pub(crate) async fn stop(mut self) -> Result<TempDir> {
        self.signal("TERM").await?;
        let status = self.child.wait().await?;
        ensure!(status.success(), "it ended with {status}");
        Ok(self.folder)
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.id).into()
    }

    /// User and system time of all its threads.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let fields = stat(self.id)?;
        Ok(TICK * (fields[11].parse::<u32>()? + fields[12].parse::<u32>()?))
    }

    /// Waits until its background work is over, so that it is charged for that work and disturbs nobody else.
    pub(crate) async fn settle(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            let before = self.cpu()?;
            sleep(Duration::from_millis(350)).await;
            if self.cpu()? - before <= TICK {
                return Ok(());
            }
            ensure!(began.elapsed() < Duration::from_secs(300), "it stays busy without any load");
        }
    }

    fn megabytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(self.file("status"))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)).context("the process has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }

    /// Resident megabytes.
    pub(crate) fn memory(&self) -> Result<f64> {
        self.megabytes("VmRSS:")
    }

    /// The most resident megabytes since the last time that this was asked.
    pub(crate) fn take_peak_memory(&self) -> Result<f64> {
        let peak = self.megabytes("VmHWM:")?;
        fs::write(self.file("clear_refs"), "5")?;
        Ok(peak)
    }

    pub(crate) fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(self.file("fd"))?.count())
    }

    /// The ids of its child processes, zombies included.
    pub(crate) fn children(&self) -> Result<Vec<u32>> {
        let ids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(ids.filter(|&id| stat(id).is_ok_and(|fields| fields[1] == self.id.to_string())).collect())
    }
}

pub(crate) fn exists(id: u32) -> bool {
    stat(id).is_ok()
}

/// The fields of a process's `stat` that follow its name.
fn stat(id: u32) -> Result<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
    Ok(stat.rsplit_once(") ").context("`stat` has no name")?.1.split(' ').map(str::to_owned).collect())
}

pub(crate) fn hardware() -> Result<String> {
    let info = fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": ")).unwrap_or_default().1;
    let (kernel, load) = (fs::read_to_string("/proc/sys/kernel/osrelease")?, fs::read_to_string("/proc/loadavg")?);
    let (cores, load) = (std::thread::available_parallelism()?, load.split(' ').next().unwrap_or_default());
    Ok(format!("{model}, {cores} cores, Linux {}, load average {load}", kernel.trim()))
}
