//! The manual names only what exists.

use std::path::{Path, PathBuf};

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The text and the file of each link on a page.
fn links(page: &Path) -> Vec<(String, PathBuf)> {
    let text = std::fs::read_to_string(page).unwrap();
    let links = text.split('[').filter_map(|rest| {
        let (label, rest) = rest.split_once("](").filter(|(label, _)| !label.contains(']'))?;
        let file = rest.split([')', '#']).next().filter(|file| !file.is_empty() && !file.contains("://"))?;
        Some((label.trim_matches('`').to_owned(), page.with_file_name(file)))
    });
    links.collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter_map(|line| Some(line.strip_prefix('#')?.trim_start_matches(['#', ' '])));
    headings.map(|heading| heading.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")).collect()
}

#[test]
fn every_guarantee_names_a_test_that_exists() {
    let page = project().join("docs/guarantees.md");
    let tests: Vec<_> = links(&page).into_iter().filter(|(_, file)| file.extension().unwrap() == "rs").collect();
    assert!(!tests.is_empty());
    for (name, file) in tests {
        let source: String = std::fs::read_to_string(&file).unwrap().split_whitespace().collect();
        assert!(source.contains(&format!("#[test]fn{name}(")), "{} has no test {name}", file.display());
    }
    let text = std::fs::read_to_string(page).unwrap();
    let rows = text.split("\n## Not promised").next().unwrap().lines().filter(|line| line.starts_with('|'));
    assert_eq!(rows.filter(|row| row.contains('.') && !row.contains(".rs)")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_readme_lists_every_page_and_no_link_is_broken() {
    let readme = project().join("README.md");
    let listed: Vec<_> = links(&readme).into_iter().map(|(_, file)| file).collect();
    let pages = std::fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().unwrap() == "md").chain([readme.clone()]) {
        assert!(page == readme || listed.contains(&page), "the README does not list {}", page.display());
        for (label, file) in links(&page) {
            assert!(file.exists(), "{}: [{label}] leads nowhere", page.display());
        }
        let text = std::fs::read_to_string(&page).unwrap();
        for (file, anchor) in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()?.split_once('#')) {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(anchors(&target).iter().any(|known| known == anchor), "{}: no {file}#{anchor}", page.display());
        }
    }
}
