use std::collections::BTreeMap;

use async_trait::async_trait;
use navigator_core::ports::{Embedding, Lesson, LessonBounds, LessonChanges, LessonStore, ToolLessons};
use navigator_core::{Digest, ProjectId, Result, ServerName, UserId};

use super::SqlStore;
use super::database::{Floats, Lane, Link, Value, key, owner_key, sql, values};
use crate::{clock, trimming};

/// Every change holds this counter until it commits, so revisions become visible in order and none is skipped.
const REVISION: &str = "lessons";

const KEY: &str = "project, server, tool, owner, hash";

fn tool_key(lesson: &Lesson) -> [Value; 3] {
    values![key(lesson.project.as_str()), key(lesson.server.folded()), key(&lesson.tool)]
}

fn lesson_key(lesson: &Lesson) -> impl Iterator<Item = Value> + Send + use<> {
    tool_key(lesson).into_iter().chain(values![owner_key(lesson.user.as_ref()), Digest::of([&lesson.intent])])
}

/// The `model` and `vector` columns.
fn embedding(lesson: &Lesson) -> [Value; 2] {
    let (model, vector) = lesson.embedding.as_ref().map(|it| (it.model.as_str(), &it.vector)).unzip();
    values![model, Floats(vector)]
}

/// Of several with one identity, the last.
fn distinct<'a, K: Ord>(lessons: &[&'a Lesson], identity: impl Fn(&'a Lesson) -> K) -> Vec<&'a Lesson> {
    lessons.iter().map(|&lesson| (identity(lesson), lesson)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Notes a change to each lesson's tool, and returns one lesson of each tool.
async fn mark_changed<'a>(link: &mut Link, lessons: &[&'a Lesson], revision: i64) -> Result<Vec<&'a Lesson>> {
    let tools = distinct(lessons, |lesson| (&lesson.project, &lesson.server, &lesson.tool));
    let upsert = "INSERT INTO taught_tools (project, server, tool, revision, exact_server, exact_tool) VALUES ROWS
        ON CONFLICT (project, server, tool) DO UPDATE SET revision = excluded.revision";
    let mut rows = Vec::new();
    for lesson in &tools {
        rows.push(tool_key(lesson).into_iter().chain(values![revision, lesson.server.as_str(), lesson.tool.as_str()]));
    }
    link.execute_rows(upsert, rows).await?;
    Ok(tools)
}

async fn trim(link: &mut Link, tool: [Value; 3], bounds: LessonBounds) -> Result<()> {
    let select = "SELECT owner, hash FROM lessons WHERE project = ? AND server = ? AND tool = ? ORDER BY at DESC, hash";
    let newest_first: Vec<(String, Vec<u8>)> = link.all(sql(select, tool.clone())).await?;
    let mut stays = trimming::within(bounds);
    let mut surplus = Vec::new();
    for (owner, hash) in newest_first.into_iter().filter(|(owner, _)| !stays(owner.clone())) {
        let [project, server, tool] = tool.clone();
        surplus.push([project, server, tool, owner.into(), hash.into()]);
    }
    link.delete_rows("lessons", KEY, surplus).await
}

#[async_trait]
impl LessonStore for SqlStore {
    async fn add_lessons(&self, lessons: &[Lesson], bounds: LessonBounds) -> Result<()> {
        let lessons =
            distinct(&Vec::from_iter(lessons), |new| (&new.project, &new.server, &new.tool, &new.user, &new.intent));
        let mut rows = Vec::new();
        for lesson in &lessons {
            let user = lesson.user.as_ref().map(UserId::as_str);
            let rest = values![clock::micros(lesson.at), user, lesson.intent.as_str()];
            rows.push(lesson_key(lesson).chain(rest).chain(embedding(lesson)).collect::<Vec<_>>());
        }
        let upsert = format!(
            "INSERT INTO lessons ({KEY}, at, exact_user, intent, model, vector) VALUES ROWS
            ON CONFLICT ({KEY}) DO UPDATE SET at = excluded.at, model = excluded.model, vector = excluded.vector"
        );
        let mut link = self.batch().await?;
        let revision = link.advance(REVISION, 1).await?;
        link.execute_rows(&upsert, rows).await?;
        for lesson in mark_changed(&mut link, &lessons, revision).await? {
            trim(&mut link, tool_key(lesson), bounds).await?;
        }
        link.commit().await
    }

    async fn update_embeddings(&self, lessons: &[Lesson]) -> Result<()> {
        let update = format!("UPDATE lessons SET model = ?, vector = ? WHERE ({KEY}) = (?, ?, ?, ?, ?)");
        let mut link = self.batch().await?;
        let revision = link.advance(REVISION, 1).await?;
        let mut updated = Vec::new();
        for lesson in lessons {
            if link.execute(sql(&update, embedding(lesson).into_iter().chain(lesson_key(lesson)))).await? > 0 {
                updated.push(lesson);
            }
        }
        mark_changed(&mut link, &updated, revision).await?;
        link.commit().await
    }

    async fn changes(&self, project: &ProjectId, revision: u64) -> Result<LessonChanges> {
        // One statement, so that it sees one moment.
        let select = "SELECT t.revision, t.exact_server, t.exact_tool, l.at, l.exact_user, l.intent, l.model, l.vector
            FROM taught_tools t LEFT JOIN lessons l ON l.project = t.project AND l.server = t.server AND l.tool = t.tool
            WHERE t.project = ? AND t.revision > ?";
        type Text = Option<String>;
        type Row = (i64, String, String, Option<i64>, Text, Text, Text, Option<Floats<Vec<f32>>>);
        let mut changes = LessonChanges::default();
        changes.revision = revision;
        let mut tools: BTreeMap<_, Vec<Lesson>> = BTreeMap::new();
        let take = |(revision, server, tool, at, user, intent, model, vector): Row| {
            changes.revision = changes.revision.max(revision as u64);
            let server = ServerName::new(server);
            let lessons = tools.entry((server.clone(), tool.clone())).or_default();
            if let Some((at, intent)) = at.zip(intent) {
                let mut lesson = Lesson::new(project, server, tool, user.map(UserId::new), intent);
                lesson.at = clock::time(at);
                lesson.embedding = model.zip(vector).map(|(model, Floats(vector))| Embedding::new(model, vector));
                lessons.push(lesson);
            }
            Ok(())
        };
        let since = values![key(project.as_str()), i64::try_from(revision).unwrap_or(i64::MAX)];
        let lane = if revision == 0 { Lane::Scan } else { Lane::Lookup };
        self.database.link(lane).await?.each(sql(select, since), take).await?;
        for ((server, tool), mut lessons) in tools {
            lessons.sort_by_key(|lesson| lesson.at);
            changes.tools.push(ToolLessons::new(server, tool, lessons));
        }
        Ok(changes)
    }

    async fn delete_lessons(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()> {
        let chosen = sql("FROM lessons WHERE project = ?", values![key(project.as_str())])
            .and("owner", user.map(|user| owner_key(Some(user))));
        let mut link = self.batch().await?;
        let revision = link.advance(REVISION, 1).await?;
        let mark =
            "UPDATE taught_tools SET revision = ? WHERE (project, server, tool) IN (SELECT project, server, tool";
        link.execute(sql(mark, values![revision]).with(chosen.clone()).then(")", [])).await?;
        link.execute(sql("DELETE", []).with(chosen)).await?;
        link.commit().await?;
        self.database.scrub().await;
        Ok(())
    }
}
