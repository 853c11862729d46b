//! Databases written by released versions keep opening. `tests/fixtures/storage/README.md` says how they are made.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Place, sample};
use crate::support::postgres::{output, program, psql};

fn fixtures(extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/storage")).unwrap();
    let files: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some(extension.as_ref())).collect();
    assert!(!files.is_empty());
    files
}

async fn opens_whole(place: &Place) {
    let tables = place.tables().await;
    assert!(tables.iter().all(|(_, rows)| *rows > 0), "every table has data: {tables:?}");
    sample::check(&place.open().await).await;
}

#[tokio::test]
async fn every_released_sqlite_file_opens_whole() {
    for fixture in fixtures("sqlite") {
        let place = Place::sqlite();
        fs::write(place.file(), fs::read(fixture).unwrap()).unwrap();
        opens_whole(&place).await;
    }
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn every_released_postgres_dump_opens_whole() {
    for fixture in fixtures("sql") {
        let place = Place::postgres();
        output(psql(place.url()).arg("--file").arg(fixture));
        opens_whole(&place).await;
    }
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn the_sample_fills_every_table_of_this_version() {
    let (sqlite, postgres) = (Place::sqlite(), Place::postgres());
    for place in [&sqlite, &postgres] {
        let store = place.open().await;
        sample::write(&store).await;
        store.close().await;
    }
    if let Some(kept) = std::env::var_os("NAVIGATOR_TEST_KEEP_SAMPLE").map(PathBuf::from) {
        fs::write(kept.with_added_extension("sqlite"), fs::read(sqlite.file()).unwrap()).unwrap();
        let dump = output(program("pg_dump").args(["--no-owner", "--no-privileges", postgres.url()]));
        fs::write(kept.with_added_extension("sql"), dump).unwrap();
    }
    opens_whole(&sqlite).await;
    opens_whole(&postgres).await;
}
