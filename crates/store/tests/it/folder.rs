//! SQLite's data folder.

use crosstie_store::{OpenError, Sqlite};

#[test]
fn one_server_has_the_folder_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = Sqlite::open(folder.as_ref()).unwrap();
    assert!(matches!(
        Sqlite::open(folder.as_ref()),
        Err(OpenError::InUse(_))
    ));
    drop(first);
    assert!(Sqlite::open(folder.as_ref()).is_ok());
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    drop(Sqlite::open(folder.as_ref()).unwrap());
    let path = folder.path().join("crosstie.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = std::fs::read(&path).unwrap();
    let error = Sqlite::open(folder.as_ref()).err().unwrap().to_string();
    assert!(
        error.contains("has format 99") && error.contains("upgrade"),
        "{error}"
    );
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn a_file_that_is_no_database_is_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("crosstie.db"),
        "some notes, saved in the wrong place",
    )
    .unwrap();
    let error = Sqlite::open(folder.as_ref()).err().unwrap().to_string();
    assert!(
        error.contains("crosstie.db") && error.contains("not a database"),
        "{error}"
    );
}
