//! Builds Navigator, and installs what it is compared to under `target/bench`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// A file beside this package's manifest.
pub(crate) fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn target() -> PathBuf {
    source("../../target")
}

/// A folder for one process's files. It is beside the build, since `/tmp` may be memory and make SQLite look cheap.
pub(crate) fn scratch() -> Result<tempfile::TempDir> {
    fs::create_dir_all(target().join("bench"))?;
    Ok(tempfile::tempdir_in(target().join("bench").canonicalize()?)?)
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.current_dir(source("")).status().with_context(|| format!("{command:?} could not start"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// The binary as the packages hold it.
pub(crate) fn navigator() -> Result<PathBuf> {
    let build = ["build", "--profile", "dist", "--locked", "--package", "navigator-server", "--target-dir"];
    run(Command::new("cargo").args(build).arg(target()))?;
    Ok(target().join("dist/navigator"))
}

pub(crate) fn mcp_proxy() -> Result<PathBuf> {
    let root = target().join("bench/mcp-proxy");
    let program = root.join("bin/mcp-proxy");
    if !program.exists() {
        let install = ["install", "--locked", "mcp-proxy@0.6.0", "--no-default-features", "--root"];
        run(Command::new("cargo").args(install).arg(root).args(["--features", "protocol-2026-07-28"]))?;
    }
    Ok(program)
}

/// A Python that has the packages in `requirements.txt`.
pub(crate) fn python() -> Result<PathBuf> {
    let (folder, wanted) = (target().join("bench/venv"), source("requirements.txt"));
    let installed = folder.join("requirements.txt");
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet", "--requirement"]).arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    Ok(folder.join("bin/python"))
}

/// Where Navigator keeps its model, and ONNX Runtime finds the same file.
pub(crate) fn models() -> PathBuf {
    target().join("bench/models")
}
