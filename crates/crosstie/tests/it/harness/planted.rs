//! Every secret that a test hands to the server begins with `planted-`. None may come back out.

use std::path::Path;

const MARK: &str = "planted-";

#[track_caller]
pub(crate) fn assert_no_secret(place: &str, text: &str) {
    if let Some(at) = text.find(MARK) {
        let around =
            text.floor_char_boundary(at.saturating_sub(100))..text.ceil_char_boundary(at + 60);
        panic!("a secret is in {place}: {:?}", &text[around]);
    }
}

/// The JSON of a reply that has no secret.
pub(super) async fn json(response: reqwest::Response) -> serde_json::Value {
    let text = response.text().await.unwrap();
    assert_no_secret("a reply", &text);
    serde_json::from_str(&text).unwrap()
}

/// Searches a file, or all that is in a folder.
pub(super) fn search(path: &Path) {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().for_each(|entry| search(&entry.path())),
        Err(_) => {
            let bytes = std::fs::read(path).unwrap_or_default();
            assert_no_secret(
                &path.display().to_string(),
                &String::from_utf8_lossy(&bytes),
            );
        }
    }
}

#[test]
#[should_panic(expected = "a secret is in")]
fn a_project_with_a_secret_in_its_data_fails_its_test() {
    let project = super::Project::empty();
    std::fs::create_dir(project.path(".crosstie")).unwrap();
    project.write(".crosstie/crosstie.db", b"\xff\0planted-key");
}
