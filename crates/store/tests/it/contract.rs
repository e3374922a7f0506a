//! What every store must do.

mod purge;

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::store::{
    Awaited, Change, Completed, Delivered, Head, Kept, MessageKey, NewPin, Query, Read, Segment,
    Store, StoreError, StoredDecision,
};
use crosstie_engine::{ItemId, TaskId, View};
use crosstie_store::Sqlite;
use futures::future::try_join_all;

use self::purge::*;
use crate::database::TestDatabase;

/// Where a store keeps its data. It can be opened again once the store is dropped.
trait Home {
    async fn open(&self) -> impl Store;

    fn rows(&self, table: &str) -> usize;
}

impl Home for tempfile::TempDir {
    async fn open(&self) -> impl Store {
        Sqlite::open(self.as_ref()).unwrap()
    }

    fn rows(&self, table: &str) -> usize {
        let connection = rusqlite::Connection::open(self.path().join("crosstie.db")).unwrap();
        let sql = format!("SELECT count(*) FROM {table}");
        connection
            .query_row(&sql, [], |row| row.get::<_, u32>(0))
            .unwrap() as usize
    }
}

impl Home for TestDatabase {
    async fn open(&self) -> impl Store {
        crate::cluster::node(&self.url).await
    }

    fn rows(&self, table: &str) -> usize {
        self.run(&format!("SELECT count(*) FROM {table}"))
            .parse()
            .unwrap()
    }
}

/// Makes two tests of each function.
macro_rules! on_both_stores {
    ($($test:ident,)*) => {
        mod sqlite {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test(&tempfile::tempdir().unwrap()).await;
                }
            )*
        }

        mod postgres {
            $(
                #[tokio::test]
                #[ignore = "needs PostgreSQL"]
                async fn $test() {
                    super::$test(&super::TestDatabase::new()).await;
                }
            )*
        }
    };
}

on_both_stores! {
    a_purge_leaves_nothing_of_a_tree_but_its_audit_records,
    a_tree_is_kept_whole_while_anything_in_it_is_to_come,
    a_purge_goes_in_steps_and_takes_only_what_it_selects,
    a_log_is_read_back_in_order_and_in_part,
    a_stale_writer_changes_nothing_and_harms_nobody,
    the_audit_log_is_one_chain_across_tasks_and_pages,
    signals_items_and_deadlines_wait_until_they_are_taken,
    a_lane_gives_its_letters_in_order_and_waits_after_a_failure,
    every_message_in_the_window_is_found_also_after_a_restart,
    every_list_is_what_a_scan_would_give,
    the_completed_tasks_of_a_conversation_are_its_owners_alone,
    a_write_to_the_keyring_is_fenced_and_wakes_who_waits_however_late,
    a_pin_replaces_only_the_one_that_was_read,
    whatever_a_caller_names_is_kept_as_it_is,
    a_range_of_the_keyring_is_forgotten_once,
    the_inboxs_mark_changes_when_one_item_takes_anothers_place,
    decisions_are_found_by_their_root_and_definitions_by_their_id,
}

pub(crate) fn new_task() -> Change {
    Change {
        head: Head {
            id: TaskId::generate(),
            owner: "ana".into(),
            agent: "echo".into(),
            context_id: "context".into(),
            parent: None,
            state: TaskState::Working,
            updated_at: Timestamp::now(),
            version: 1,
            wake_at: None,
        },
        is_last: true,
        segment: segment(1),
        messages: Vec::new(),
        signals_sent: Vec::new(),
        signals_taken: Vec::new(),
        items_opened: Vec::new(),
        items_closed: Vec::new(),
        decisions: Vec::new(),
        audit: Vec::new(),
        webhooks: Vec::new(),
        letters: Vec::new(),
        awaited: Vec::new(),
    }
}

fn segment(last_seq: u64) -> Segment {
    Segment {
        last_seq,
        conversation: format!("c{last_seq}").into(),
        artifacts: format!("a{last_seq}").into(),
        journal: format!("j{last_seq}").into(),
    }
}

pub(crate) fn after(before: &Change) -> Change {
    let version = before.head.version + 1;
    Change {
        head: Head {
            version,
            ..before.head.clone()
        },
        segment: segment(version),
        ..new_task()
    }
}

pub(crate) async fn commit(store: &impl Store, change: &Change) -> Result<(), StoreError> {
    store.commit(Arc::new(change.clone())).await
}

async fn a_log_is_read_back_in_order_and_in_part(home: &impl Home) {
    let store = home.open().await;
    let first = new_task();
    let (second, id) = (after(&first), first.head.id);
    let third = after(&second);
    for change in [&first, &new_task(), &second, &third] {
        commit(&store, change).await.unwrap();
    }
    let load = async |read| store.load(id, read).await.unwrap().unwrap();
    assert_eq!(load(Read::Head).await.head, third.head);
    assert_eq!(load(Read::Everything).await.log, [1, 2, 3].map(segment));
    let events = |seq| Segment {
        journal: Vec::new(),
        ..segment(seq)
    };
    assert_eq!(load(Read::EventsAfter(1)).await.log, [2, 3].map(events));
    let conversation = |seq| Segment {
        artifacts: Vec::new(),
        ..events(seq)
    };
    assert_eq!(
        load(Read::Conversation).await.log,
        [1, 2, 3].map(conversation)
    );
    assert_eq!(store.load(TaskId::generate(), Read::Head).await, Ok(None));
}

async fn a_stale_writer_changes_nothing_and_harms_nobody(home: &impl Home) {
    let store = home.open().await;
    let first = new_task();
    let second = after(&first);
    let mut stale = after(&first);
    stale.signals_sent.push((first.head.id, b"signal".into()));
    stale
        .items_opened
        .push((ItemId("a".into()), b"item".into()));
    let other = new_task();
    let changes = [&first, &first, &second, &stale, &other];
    let results = futures::future::join_all(changes.map(|change| commit(&store, change))).await;
    let conflict = || Err(StoreError::Conflict);
    assert_eq!(results, [Ok(()), conflict(), Ok(()), conflict(), Ok(())]);
    assert_eq!(store.signals(first.head.id).await, Ok(Vec::new()));
    assert_eq!(store.inbox().await, Ok(Vec::new()));
}

#[tokio::test]
async fn ids_keep_growing_after_the_clock_is_set_back() {
    // It puts all ids of its process into the future, so it gets a process of its own.
    if std::env::var_os("ALONE").is_none() {
        let name = "contract::ids_keep_growing_after_the_clock_is_set_back";
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone.args(["--exact", name]).env("ALONE", "1").output();
        let report = String::from_utf8(output.unwrap().stdout).unwrap();
        return assert!(report.contains("1 passed"), "{report}");
    }
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.as_ref()).unwrap();
    let mut change = new_task();
    let mut id = *change.head.id.as_bytes();
    id[1] += 1;
    change.head.id = TaskId::from_bytes(id);
    commit(&store, &change).await.unwrap();
    drop(store);
    let _store = Sqlite::open(folder.as_ref()).unwrap();
    assert!(TaskId::generate().number() > change.head.id.number());
}

async fn the_audit_log_is_one_chain_across_tasks_and_pages(home: &impl Home) {
    let store = home.open().await;
    let changes = (0..30).map(|n| Change {
        audit: vec![format!("{n:>50000}"); 2],
        ..new_task()
    });
    try_join_all(changes.map(|change| store.commit(Arc::new(change))))
        .await
        .unwrap();
    let (mut head, mut pages) = (crosstie_engine::audit::Head::default(), 0);
    loop {
        let page = store.audit(head.seq).await.unwrap();
        pages += 1;
        for row in page.rows {
            head = head.after(&row.record);
            assert_eq!(row.head, head);
        }
        if !page.more {
            assert_eq!((head.seq, page.head, pages), (60, head, 3));
            return;
        }
    }
}

async fn signals_items_and_deadlines_wait_until_they_are_taken(home: &impl Home) {
    let store = home.open().await;
    let mut first = new_task();
    let (id, item, now) = (first.head.id, ItemId("a".into()), Timestamp::now());
    first.head.wake_at = Some(now);
    first.signals_sent = vec![(id, b"1".into()), (id, b"2".into())];
    first.items_opened.push((item.clone(), b"item".into()));
    commit(&store, &first).await.unwrap();
    assert_eq!(
        store.due(now - Duration::from_secs(1)).await.unwrap().awake,
        []
    );
    let due = store.due(now).await.unwrap();
    assert_eq!((due.awake, due.signalled), (vec![id], vec![id]));
    assert_eq!(store.inbox().await.unwrap(), [b"item"]);
    assert_eq!(
        store.unfinished_except(vec![]).await.unwrap(),
        [(id, "echo".into())]
    );
    assert_eq!(
        store.unfinished_except(vec!["echo".into()]).await.unwrap(),
        []
    );

    let signals = store.signals(id).await.unwrap();
    let mut second = after(&first);
    second.head.wake_at = None;
    second.signals_taken.push(signals[0].0);
    second.items_closed.push(item.clone());
    commit(&store, &second).await.unwrap();
    assert_eq!(
        store.signals(id).await.unwrap(),
        [(signals[1].0, b"2".into())]
    );
    assert_eq!(store.due(now).await.unwrap().awake, []);
    assert_eq!(store.inbox().await, Ok(Vec::new()));
    assert_eq!(store.item(item).await, Ok(Some(b"item".into())));
}

async fn a_lane_gives_its_letters_in_order_and_waits_after_a_failure(home: &impl Home) {
    let store = home.open().await;
    let mut change = new_task();
    change.letters = ["1", "2"].map(|body| ("lane".into(), body.into())).into();
    commit(&store, &change).await.unwrap();
    let now = Timestamp::now();
    let later = now + Duration::from_secs(60);
    let next = async |at| store.next_letter("lane".into(), at).await.unwrap();
    for (at, body, failures, retry_at) in [
        (now, b"1", 0, Some(later)),
        (later, b"1", 1, None),
        (later, b"2", 0, None),
    ] {
        assert_eq!(store.due(at).await.unwrap().lanes, ["lane"]);
        let letter = next(at).await.unwrap();
        assert_eq!((&letter.body[..], letter.failures), (&body[..], failures));
        let (lane, letter) = ("lane".into(), letter.id);
        store
            .delivered(Delivered {
                lane,
                letter,
                retry_at,
            })
            .await
            .unwrap();
        assert_eq!(next(now).await, None);
    }
    assert!(store.due(later).await.unwrap().lanes.is_empty());
}

async fn every_message_in_the_window_is_found_also_after_a_restart(home: &impl Home) {
    let store = home.open().await;
    let key = |n: u32| {
        MessageKey(
            u128::from(n)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
                .to_be_bytes(),
        )
    };
    let now = Timestamp::now();
    let since = now - Duration::from_secs(60);
    assert_eq!(store.find_message(key(1), since).await, Ok(None));
    let (mut old, mut new) = (new_task(), new_task());
    old.messages = (0..20_000)
        .map(|n| (key(n), since - Duration::from_secs(1)))
        .collect();
    new.messages = (20_000..50_000).map(|n| (key(n), now)).collect();
    commit(&store, &old).await.unwrap();
    commit(&store, &new).await.unwrap();
    let mut newest = after(&new);
    newest.messages = (50_000..60_000).map(|n| (key(n), now)).collect();
    commit(&store, &newest).await.unwrap();
    let check = async |store: &dyn Store| {
        for n in (0..70_000).step_by(1999) {
            let expected = (20_000..60_000).contains(&n).then_some(new.head.id);
            assert_eq!(store.find_message(key(n), since).await, Ok(expected), "{n}");
        }
    };
    check(&store).await;
    drop(store);
    check(&home.open().await).await;
}

async fn every_list_is_what_a_scan_would_give(home: &impl Home) {
    let store = home.open().await;
    let states = [
        TaskState::Working,
        TaskState::Completed,
        TaskState::InputRequired,
    ];
    let mut heads = Vec::new();
    let opener = TaskId::generate();
    let context = opener.new_context();
    let tasks = (0..120).map(|n: usize| {
        let mut first = new_task();
        first.head.owner = ["ana", "bo"][n % 2].into();
        first.head.agent = ["echo", "pay"][n / 2 % 2].into();
        first.head.context_id = if n.is_multiple_of(5) {
            context.clone()
        } else {
            first.head.id.new_context()
        };
        if n == 10 {
            first.head.id = opener;
        }
        let mut second = after(&first);
        second.head.state = states[n % 3];
        // Many share a time, so that pages end in the middle of a tie.
        second.head.updated_at = Timestamp::from_micros((n * 7 % 13) as i64);
        heads.push(second.head.clone());
        let store = &store;
        async move {
            commit(store, &first)
                .await
                .and(commit(store, &second).await)
        }
    });
    try_join_all(tasks).await.unwrap();
    heads.sort_by_key(|head| std::cmp::Reverse((head.updated_at, head.id)));

    for filters in 0..32 {
        let has = |bit: u32| filters >> bit & 1 == 1;
        let mut query = Query {
            view: View {
                owner: has(0).then(|| "ana".into()),
                agent: has(1).then(|| "pay".into()),
            },
            context_id: has(2).then(|| context.clone()),
            state: has(3).then_some(TaskState::Completed),
            since: has(4).then(|| Timestamp::from_micros(5)),
            after: None,
            limit: 4,
            read: Read::Head,
        };
        let mut expected = heads.clone();
        expected.retain(|head| {
            (!has(0) || head.owner == "ana")
                && (!has(1) || head.agent == "pay")
                && (!has(2) || head.context_id == context)
                && (!has(3) || head.state == TaskState::Completed)
                && Some(head.updated_at) >= query.since
        });
        let mut listed = Vec::new();
        loop {
            let page = store.list(query.clone()).await.unwrap();
            assert_eq!(page.total, expected.len() as u64, "{query:?}");
            listed.extend(page.tasks.into_iter().map(|stored| stored.head));
            if !page.more {
                break;
            }
            query.after = listed.last().map(|head| (head.updated_at, head.id));
        }
        assert_eq!(listed, expected, "{query:?}");
    }
}

async fn the_completed_tasks_of_a_conversation_are_its_owners_alone(home: &impl Home) {
    let store = home.open().await;
    let by = Timestamp::now();
    let completed = || {
        let mut change = new_task();
        (change.head.state, change.head.updated_at) = (TaskState::Completed, by);
        change
    };
    let own = [completed(), completed(), completed()];
    let mut others = [(); 5].map(|()| completed());
    others[0].head.owner = "ben".into();
    others[1].head.agent = "other".into();
    others[2].head.context_id = "other".into();
    others[3].head.state = TaskState::Failed;
    others[4].head.updated_at = by + Duration::from_secs(1);
    for change in own.iter().chain(&others) {
        commit(&store, change).await.unwrap();
    }
    let found = store.completed(Completed {
        owner: "ana".into(),
        agent: "echo".into(),
        context_id: "context".into(),
        by,
        limit: 2,
    });
    assert_eq!(found.await.unwrap(), [own[2].head.id, own[1].head.id]);
}

async fn a_write_to_the_keyring_is_fenced_and_wakes_who_waits_however_late(home: &impl Home) {
    let store = home.open().await;
    let waiting_for = |name: &str| Change {
        awaited: vec![Awaited {
            name: name.into(),
            version: 0,
            signal: b"wake".into(),
        }],
        ..new_task()
    };
    let (early, late, other) = (waiting_for("ana"), waiting_for("ana"), waiting_for("bo"));
    commit(&store, &early).await.unwrap();
    commit(&store, &other).await.unwrap();
    let kept = |version| Kept {
        version,
        body: b"sealed".into(),
    };
    store.keep("ana".into(), kept(1)).await.unwrap();
    assert_eq!(
        store.keep("ana".into(), kept(1)).await,
        Err(StoreError::Conflict)
    );
    commit(&store, &late).await.unwrap();
    store.keep("ana".into(), kept(2)).await.unwrap();

    assert_eq!(store.kept("ana".into()).await, Ok(Some(kept(2))));
    for (task, signals) in [(early, 1), (late, 1), (other, 0)] {
        assert_eq!(store.signals(task.head.id).await.unwrap().len(), signals);
    }
}

async fn a_pin_replaces_only_the_one_that_was_read(home: &impl Home) {
    let store = home.open().await;
    let put = async |replaces: Option<&str>, body: &str| {
        let pin = NewPin {
            party: "mcp.erp".into(),
            replaces: replaces.map(Into::into),
            body: body.into(),
            record: format!("é{body}"),
        };
        store.put_pin(pin).await
    };
    assert_eq!(put(Some("0"), "1").await, Err(StoreError::Conflict));
    assert_eq!(put(None, "1").await, Ok(()));
    assert_eq!(put(None, "2").await, Err(StoreError::Conflict));
    assert_eq!(put(Some("1"), "3").await, Ok(()));
    assert_eq!(put(Some("1"), "4").await, Err(StoreError::Conflict));
    assert_eq!(
        store.pins().await.unwrap(),
        [("mcp.erp".into(), "3".into())]
    );
    let head = crosstie_engine::audit::Head::default()
        .after("é1")
        .after("é3");
    assert_eq!(store.audit(0).await.unwrap().head, head);
}

async fn whatever_a_caller_names_is_kept_as_it_is(home: &impl Home) {
    let store = home.open().await;
    let (odd, mut first) = ("a\0'\\é😀".to_owned(), new_task());
    let id = first.head.id;
    (first.head.owner, first.head.context_id) = (odd.clone(), odd.clone());
    first.webhooks = vec![
        (odd.clone(), Some(b"1".into())),
        ("gone".into(), Some(b"2".into())),
        ("gone".into(), None),
    ];
    first.letters.push((odd.clone(), b"letter".into()));
    commit(&store, &first).await.unwrap();
    assert_eq!(
        store.load(id, Read::Head).await.unwrap().unwrap().head,
        first.head
    );
    assert_eq!(
        store.webhooks(id).await.unwrap(),
        [(odd.clone(), b"1".into())]
    );
    assert_eq!(store.item(ItemId(odd.clone())).await, Ok(None));
    assert_eq!(store.due(Timestamp::now()).await.unwrap().lanes, [odd]);
}

async fn decisions_are_found_by_their_root_and_definitions_by_their_id(home: &impl Home) {
    let store = home.open().await;
    let (root, other) = (TaskId::generate(), TaskId::generate());
    let mut change = new_task();
    for (root, has_dissent, body) in [
        (root, true, b"1"),
        (other, false, b"2"),
        (root, false, b"3"),
    ] {
        change.decisions.push(StoredDecision {
            root,
            has_dissent,
            body: body.into(),
        });
    }
    commit(&store, &change).await.unwrap();
    assert_eq!(store.decisions(root).await.unwrap(), [b"1", b"3"]);
    assert_eq!(store.has_dissent(root).await, Ok(true));
    assert_eq!(store.has_dissent(other).await, Ok(false));

    for text in ["first", "second"] {
        store
            .put_definitions(vec![("a".into(), text.into())])
            .await
            .unwrap();
    }
    assert_eq!(store.definition("a".into()).await, Ok(Some("first".into())));
    assert_eq!(store.definition("b".into()).await, Ok(None));
}

async fn a_range_of_the_keyring_is_forgotten_once(home: &impl Home) {
    let store = home.open().await;
    let names = ["B", "a", "b", "c", "c1"];
    for name in names {
        let kept = Kept {
            version: 1,
            body: Vec::new(),
        };
        store.keep(name.into(), kept).await.unwrap();
    }
    assert_eq!(store.forget("b".into(), "c".into()).await, Ok(true));
    assert_eq!(store.forget("b".into(), "c".into()).await, Ok(false));
    for name in names {
        let is_gone = store.kept(name.into()).await.unwrap().is_none();
        assert_eq!(is_gone, name == "b" || name == "c", "{name}");
    }
}

async fn the_inboxs_mark_changes_when_one_item_takes_anothers_place(home: &impl Home) {
    let store = home.open().await;
    let empty = store.inbox_mark().await.unwrap();
    let mut first = new_task();
    first.items_opened.push((ItemId("a".into()), b"a".into()));
    commit(&store, &first).await.unwrap();
    let one = store.inbox_mark().await.unwrap();
    assert_eq!(store.inbox_mark().await, Ok(one));
    let mut second = after(&first);
    second.items_closed.push(ItemId("a".into()));
    second.items_opened.push((ItemId("b".into()), b"b".into()));
    commit(&store, &second).await.unwrap();
    let another = store.inbox_mark().await.unwrap();
    assert!(empty != one && one != another && another != empty);
}
