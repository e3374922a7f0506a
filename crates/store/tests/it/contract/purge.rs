//! What every store must do in a purge.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::store::{
    Awaited, Change, Delivered, MessageKey, Purge, Query, Read, Store, StoredDecision,
    webhook_place,
};
use crosstie_engine::{ItemId, TaskId, View};
use futures::future::try_join_all;

use super::{Home, after, commit, new_task};

fn ended(parent: Option<&Change>) -> Change {
    let mut task = new_task();
    task.head.state = TaskState::Completed;
    task.head.parent = parent.map(|parent| parent.head.id);
    task.messages = vec![(key(&task), task.head.updated_at)];
    task
}

fn key(task: &Change) -> MessageKey {
    MessageKey(*task.head.id.as_bytes())
}

fn everything() -> Purge {
    let before = Timestamp::now() + Duration::from_secs(60);
    Purge {
        before,
        roots: TaskId::FIRST..=TaskId::last_at(before),
        agent: None,
        is_dry_run: false,
    }
}

/// How many tasks each step took.
async fn steps(store: &impl Store, mut purge: Purge) -> Vec<u64> {
    let mut steps = Vec::new();
    loop {
        let step = store.purge(purge.clone()).await.unwrap();
        steps.push(step.tasks);
        match step.next {
            Some(next) => purge.roots = next..=*purge.roots.end(),
            None => return steps,
        }
    }
}

async fn total(store: &impl Store) -> u64 {
    let query = Query {
        view: View::everything(),
        context_id: None,
        state: None,
        since: None,
        after: None,
        limit: 1,
        read: Read::Head,
    };
    store.list(query).await.unwrap().total
}

pub(super) async fn a_purge_leaves_nothing_of_a_tree_but_its_audit_records(home: &impl Home) {
    let store = home.open().await;
    let root = ended(None);
    let child = ended(Some(&root));
    let grandchild = ended(Some(&child));
    for task in [&root, &child, &grandchild] {
        let item = ItemId(task.head.id.to_string());
        let rest = Change {
            signals_sent: vec![(root.head.id, b"late".into())],
            items_opened: vec![(item.clone(), b"item".into())],
            items_closed: vec![item],
            decisions: vec![StoredDecision {
                root: root.head.id,
                has_dissent: true,
                body: b"count".into(),
            }],
            audit: vec!["{}".into()],
            webhooks: vec![("hook".into(), Some(b"sealed".into()))],
            awaited: vec![Awaited {
                name: "grant".into(),
                version: 0,
                signal: b"given".into(),
            }],
            ..after(task)
        };
        commit(&store, task).await.unwrap();
        commit(&store, &rest).await.unwrap();
    }
    let tables = "tasks task_counts segments messages signals items decisions webhooks waiters";
    let audit = store.audit(0).await.unwrap();
    let found = async || {
        store
            .find_message(key(&root), Timestamp::EPOCH)
            .await
            .unwrap()
    };
    assert_eq!(found().await, Some(root.head.id));
    for table in tables.split(' ') {
        assert_ne!(home.rows(table), 0, "{table}");
    }

    assert_eq!(steps(&store, everything()).await, [3]);
    for table in tables.split(' ') {
        assert_eq!(home.rows(table), 0, "{table}");
    }
    assert_eq!(found().await, None);
    assert_eq!(store.audit(0).await.unwrap(), audit);
    assert!(commit(&store, &after(&after(&root))).await.is_err());

    let mut again = ended(None);
    again.messages[0].0 = key(&root);
    commit(&store, &again).await.unwrap();
    assert_eq!(found().await, Some(again.head.id));
    assert_eq!(total(&store).await, 1);
}

pub(super) async fn a_tree_is_kept_whole_while_anything_in_it_is_to_come(home: &impl Home) {
    let store = home.open().await;
    for reason in ["a task", "an item", "a letter", "a child to be made"] {
        let root = ended(None);
        let (sibling, child) = (ended(Some(&root)), ended(Some(&root)));
        let unmade = ended(Some(&child));
        let mut deep = ended(Some(&child));
        let (item, lane) = (ItemId("item".into()), webhook_place(deep.head.id, "hook"));
        let mut end = after(&deep);
        match reason {
            "a task" => deep.head.state = TaskState::InputRequired,
            "an item" => {
                deep.items_opened = vec![(item.clone(), b"unknown".into())];
                end.items_closed = vec![item];
            }
            "a letter" => {
                deep.webhooks = vec![("hook".into(), Some(b"sealed".into()))];
                deep.letters = vec![(lane.clone(), b"news".into())];
            }
            _ => {
                deep.signals_sent = vec![(unmade.head.id, b"start".into())];
                end = unmade;
            }
        }
        for task in [&root, &sibling, &child, &deep] {
            commit(&store, task).await.unwrap();
        }
        assert_eq!(steps(&store, everything()).await, [0], "{reason}");
        assert_eq!(total(&store).await, 4, "{reason}");

        commit(&store, &end).await.unwrap();
        if let Some(letter) = store
            .next_letter(lane.clone(), Timestamp::now())
            .await
            .unwrap()
        {
            let (letter, retry_at) = (letter.id, None);
            store
                .delivered(Delivered {
                    lane,
                    letter,
                    retry_at,
                })
                .await
                .unwrap();
        }
        steps(&store, everything()).await;
        assert_eq!(total(&store).await, 0, "{reason}");
    }
}

pub(super) async fn a_purge_goes_in_steps_and_takes_only_what_it_selects(home: &impl Home) {
    let store = home.open().await;
    let selected = Purge {
        agent: Some("echo".into()),
        ..everything()
    };
    let (mut kept, mut tasks) = (Vec::new(), Vec::new());
    for number in 0..2500 {
        let mut root = ended(None);
        let mut child = ended(Some(&root));
        child.head.agent = "helper".into();
        match number % 100 {
            0 => root.head.agent = "other".into(),
            1 => child.head.updated_at = selected.before + Duration::from_micros(1),
            _ => {}
        }
        if number % 100 < 2 {
            kept.extend([root.clone(), child.clone()]);
        }
        tasks.extend([root, child]);
    }
    try_join_all(tasks.into_iter().map(|task| store.commit(Arc::new(task))))
        .await
        .unwrap();

    let dry = Purge {
        is_dry_run: true,
        ..selected.clone()
    };
    let counted = steps(&store, dry).await;
    assert_eq!((counted.len(), counted.iter().sum::<u64>()), (3, 4900));
    assert_eq!(total(&store).await, 5000);
    // Each node of a cluster enforces the retention.
    tokio::join!(steps(&store, selected.clone()), steps(&store, selected));
    assert_eq!(total(&store).await, 100);
    for task in kept {
        let stored = store.load(task.head.id, Read::Everything).await.unwrap();
        assert_eq!(stored.unwrap().log, std::slice::from_ref(&task.segment));
        let found = store.find_message(key(&task), Timestamp::EPOCH).await;
        assert_eq!(found.unwrap(), Some(task.head.id));
    }
}
