//! What the PostgreSQL store does for several nodes at once.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::Timestamp;
use crosstie_engine::audit;
use crosstie_engine::cluster::{Cluster, News};
use crosstie_engine::store::{Change, Delivered, Head, MessageKey, Read, Store, StoreError};
use crosstie_store::{Database, Postgres};
use futures::future::{join_all, try_join_all};

use crate::contract::{after, commit, new_task};
use crate::database::{Line, TestDatabase};

const LONG: Duration = Duration::from_secs(600);

async fn join(url: &str, lease: Duration) -> Result<Postgres, String> {
    let database = Database::parse(url, "/".as_ref()).unwrap();
    let node = Postgres::join(&database, lease)
        .await
        .map_err(|it| it.to_string())?;
    node.offer(vec!["echo".into()]);
    Ok(node)
}

pub(crate) async fn node(url: &str) -> Postgres {
    join(url, LONG).await.unwrap()
}

async fn two() -> (TestDatabase, Postgres, Postgres) {
    let database = TestDatabase::new();
    let (a, b) = (node(&database.url).await, node(&database.url).await);
    (database, a, b)
}

fn running() -> Change {
    let mut change = new_task();
    (change.head.wake_at, change.is_last) = (Head::RUNNING, false);
    change
}

pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting)
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_that_start_together_make_the_tables_once_and_refuse_a_newer_format() {
    let database = TestDatabase::new();
    let nodes = try_join_all((0..6).map(|_| join(&database.url, LONG)))
        .await
        .unwrap();
    assert_eq!(
        database.run("SELECT count(*) FROM nodes"),
        nodes.len().to_string()
    );
    assert_eq!(database.run("SELECT version FROM format"), "1");

    database.run("UPDATE format SET version = 2");
    let error = join(&database.url, LONG).await.err().unwrap();
    assert!(
        error.contains("format 2") && error.contains("upgrade"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_has_one_holder_until_it_is_let_go() {
    let (_database, a, b) = two().await;
    let first = running();
    let (id, second) = (first.head.id, after(&first));
    commit(&a, &first).await.unwrap();
    assert_eq!(b.take(id).await, Ok(Some(a.node())));
    assert_eq!(commit(&b, &second).await, Err(StoreError::Conflict));
    assert_eq!(b.due(Timestamp::now()).await.unwrap().awake, []);

    a.release(id).await.unwrap();
    assert_eq!(b.due(Timestamp::now()).await.unwrap().awake, [id]);
    b.offer(vec!["other".into()]);
    assert_eq!(b.due(Timestamp::now()).await.unwrap().awake, []);
    assert_eq!(b.take(id).await, Ok(None));
    assert_eq!(a.take(id).await, Ok(Some(b.node())));
    commit(&b, &second).await.unwrap();
    assert_eq!(a.take(id).await, Ok(None));
    a.leave().await.unwrap();
    assert_eq!(commit(&a, &new_task()).await, Err(StoreError::Conflict));
    assert_eq!(b.take(id).await, Ok(None));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_silent_node_loses_all_that_it_held_and_comes_back_as_another() {
    let database = TestDatabase::new();
    let line = Line::to(&database).await;
    let a = join(&line.url, Duration::from_secs(2)).await.unwrap();
    let (mut first, old) = (running(), a.node());
    first.letters.push(("lane".into(), b"letter".into()));
    let (id, now) = (first.head.id, Timestamp::now());
    commit(&a, &first).await.unwrap();
    assert!(a.next_letter("lane".into(), now).await.unwrap().is_some());
    assert_eq!(a.lock("grant".into(), 1).await, Ok(true));

    line.cut();
    let b = join(&database.url, Duration::from_secs(2)).await.unwrap();
    until(async || b.take(id).await == Ok(None)).await;
    assert!(b.next_letter("lane".into(), now).await.unwrap().is_some());
    assert_eq!(b.lock("grant".into(), 2).await, Ok(true));
    line.mend();
    until(async || a.node() != old && a.is_in_touch()).await;
    assert_eq!(commit(&a, &after(&first)).await, Err(StoreError::Conflict));
    assert_eq!(commit(&a, &new_task()).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_reply_was_lost_is_stored_once() {
    let database = TestDatabase::new();
    let line = Line::to(&database).await;
    let (a, b) = (node(&line.url).await, node(&database.url).await);
    let first = running();
    commit(&a, &first).await.unwrap();
    let (id, second) = (first.head.id, Arc::new(after(&first)));
    let segments = async || {
        b.load(id, Read::Everything)
            .await
            .unwrap()
            .unwrap()
            .log
            .len()
    };

    line.lose_replies();
    let cut = async {
        until(async || segments().await == 2).await;
        line.cut();
    };
    let (result, ()) = tokio::join!(a.commit(Arc::clone(&second)), cut);
    assert!(
        matches!(
            result,
            Err(StoreError::Unavailable(_) | StoreError::Overdue)
        ),
        "{result:?}"
    );
    line.mend();
    until(async || match a.commit(Arc::clone(&second)).await {
        Err(StoreError::Unavailable(_) | StoreError::Overdue) => false,
        result => result.map(|()| true).unwrap(),
    })
    .await;
    assert_eq!(segments().await, 2);
    assert_eq!(commit(&a, &second).await, Err(StoreError::Conflict));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_nodes_share_one_audit_chain_one_lane_and_each_message() {
    let (_database, a, b) = two().await;
    let now = Timestamp::now();
    let changes = (0..200_u8).map(|n| Change {
        messages: vec![(MessageKey([n / 2; 16]), now)],
        audit: vec![n.to_string()],
        letters: vec![("lane".into(), vec![n])],
        ..new_task()
    });
    let nodes = [&a, &b].into_iter().cycle();
    let results = join_all(
        changes
            .zip(nodes)
            .map(|(it, node)| node.commit(Arc::new(it))),
    )
    .await;
    for pair in results.chunks(2) {
        assert!(
            pair.contains(&Ok(())) && pair.contains(&Err(StoreError::Conflict)),
            "{pair:?}"
        );
    }
    let page = a.audit(0).await.unwrap();
    let head = page
        .rows
        .iter()
        .fold(audit::Head::default(), |head, row| head.after(&row.record));
    assert_eq!((head.seq, head), (100, page.head));

    for (n, row) in page.rows.iter().enumerate() {
        let (one, other) = if n % 2 == 0 { (&a, &b) } else { (&b, &a) };
        let letter = one.next_letter("lane".into(), now).await.unwrap().unwrap();
        assert_eq!(letter.body[0].to_string(), row.record);
        assert_eq!(other.next_letter("lane".into(), now).await, Ok(None));
        let (lane, letter, retry_at) = ("lane".into(), letter.id, None);
        one.delivered(Delivered {
            lane,
            letter,
            retry_at,
        })
        .await
        .unwrap();
    }
    assert!(a.due(now).await.unwrap().lanes.is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_hears_of_mail_signals_and_the_tasks_that_it_watches() {
    let (_database, a, b) = two().await;
    let mut news = a.news().unwrap();
    let mut hears = async |expected: News| {
        let heard = async { while news.recv().await.unwrap() != expected {} };
        tokio::time::timeout(Duration::from_secs(60), heard)
            .await
            .unwrap();
    };
    let mail = b.send(a.node(), b"hello".into()).await.unwrap();
    hears(News::Mail(b"hello".into())).await;
    assert_eq!(b.withdraw(mail).await, Ok(false));

    let (mut held, watched) = (running(), new_task());
    held.signals_sent.push((held.head.id, b"signal".into()));
    commit(&a, &held).await.unwrap();
    b.take(held.head.id).await.unwrap();
    hears(News::Signal(held.head.id)).await;

    commit(&b, &watched).await.unwrap();
    let id = watched.head.id;
    assert_eq!(a.watch(vec![id]).await, Ok(vec![(id, 1)]));
    commit(&b, &after(&watched)).await.unwrap();
    hears(News::Events(id)).await;
}

#[test]
fn a_stray_at_sign_in_a_url_is_refused_without_a_part_of_the_password() {
    let parse = |url| Database::parse(url, "/".as_ref());
    for url in [
        "postgres://u:p@planted@db/x",
        "postgres://u:p@planted/word@db/x",
        "postgres://u:p@planted:word@db/x",
        "postgres://u:p@planted,word@db/x",
        "postgres://u:p@ss?planted@db/x",
        "postgres://u:p@ss?planted=word@db/x",
        "postgres://u:p@planted%40db/x",
        "postgres://db/x?password=p@planted",
    ] {
        let error = parse(url).err().unwrap().to_string();
        assert!(error.contains("%40") && !error.contains("planted"), "{url}");
    }
    let database = parse("postgres://me%40corp:p%40ss@db/x?application_name=a@b").unwrap();
    assert_eq!(database.password(), Some("p@ss"));
}
