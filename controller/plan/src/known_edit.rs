//! Changes a known-failures file, and keeps its comments, order and layout.

use farm_proto::{KnownFailure, ReleaseRange};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, RawString, Table, Value, value};

const KEY: &str = "failure";

/// A list that is longer than this gets a line for each item.
const WIDTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    Syntax(#[from] toml_edit::TomlError),
    #[error("its entries are one inline list; write each as a `[[failure]]` table, or leave an empty list out")]
    Inline,
}

/// Makes `text`, which holds the entries `before`, hold those `after`. An entry that both have, by its id, may differ
/// only in its releases.
///
/// # Errors
///
/// Refuses a file whose entries are not `[[failure]]` tables.
pub fn edit_known_failures(text: &str, before: &[KnownFailure], after: &[KnownFailure]) -> Result<String, EditError> {
    let mut document: DocumentMut = text.parse()?;
    let tables = match document.remove(KEY) {
        Some(Item::ArrayOfTables(tables)) => tables,
        Some(_) => return Err(EditError::Inline),
        None => ArrayOfTables::new(),
    };
    // What stands above an entry that goes may be about the whole file, or a section of it.
    let (mut kept, mut orphaned) = (ArrayOfTables::new(), String::new());
    for (mut table, old) in tables.into_iter().zip(before) {
        let above = raw(table.decor().prefix()).to_owned();
        match after.iter().find(|new| is_same(new, old)) {
            Some(new) => {
                table.decor_mut().set_prefix(joined(&std::mem::take(&mut orphaned), &above));
                edit_releases(&mut table, "libraries", &old.libraries, &new.libraries);
                edit_releases(&mut table, "except", &old.except, &new.except);
                kept.push(table);
            }
            None if above.contains('#') => orphaned = joined(&orphaned, &above),
            None => {}
        }
    }
    document.set_trailing(joined(&orphaned, raw(Some(document.trailing()))));
    document.insert(KEY, kept.into());

    let added = after.iter().filter(|new| !before.iter().any(|old| is_same(new, old)));
    let edited = added.fold(document.to_string(), |text, entry| joined(&text, &render(entry))).replace("\r\n", "\n");
    Ok(if text.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

/// A new entry may have the id of one that went.
fn is_same(new: &KnownFailure, old: &KnownFailure) -> bool {
    new.id == old.id
        && *old == KnownFailure { libraries: old.libraries.clone(), except: old.except.clone(), ..new.clone() }
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

/// With one blank line between them.
fn joined(first: &str, second: &str) -> String {
    match (first.trim_end(), second.trim_start()) {
        ("", _) => second.to_owned(),
        (first, second) => format!("{first}\n\n{second}"),
    }
}

fn edit_releases(table: &mut Table, key: &str, old: &[ReleaseRange], new: &[ReleaseRange]) {
    if old == new {
        return;
    }
    let list = table.entry(key).or_insert(value(Array::new())).as_array_mut().expect("it was read as a list");
    new.iter().filter(|range| !old.contains(range)).for_each(|range| push(list, &range.to_string()));
    (0..old.len()).rev().filter(|&place| !new.contains(&old[place])).for_each(|place| remove(list, place));
}

/// Lays the item out as the last one is. A comment after that one stays on its line.
fn push(list: &mut Array, item: &str) {
    let Some((_, indent)) = list.iter().last().and_then(|last| raw(last.decor().prefix()).rsplit_once('\n')) else {
        return list.push(item);
    };
    let (indent, mut after) = (indent.to_owned(), raw(Some(list.trailing())).to_owned());
    if let Some(last) = list.iter_mut().last() {
        after.insert_str(0, raw(last.decor().suffix()));
        last.decor_mut().set_suffix("");
    }
    list.push_formatted(Value::from(item).decorated(format!("{}\n{indent}", after.trim_end()), ""));
    list.set_trailing("\n");
    list.set_trailing_comma(true);
}

/// The comment after the item before it is held by this one, so it is handed on.
fn remove(list: &mut Array, place: usize) {
    let removed = list.remove(place);
    let above = raw(removed.decor().prefix());
    let with_comments =
        |below: &str| if below.contains('#') { format!("{above}{}", below.trim_start()) } else { above.into() };
    match list.get_mut(place) {
        Some(next) => {
            let prefix = with_comments(raw(next.decor().prefix()));
            next.decor_mut().set_prefix(prefix);
        }
        None if above.contains('#') => {
            list.set_trailing(with_comments(raw(Some(list.trailing()))).trim_end_matches(' '))
        }
        None => {}
    }
}

fn render(entry: &KnownFailure) -> String {
    let releases = |ranges: &[ReleaseRange]| ranges.iter().map(ToString::to_string).collect::<Vec<_>>();
    let lists = [
        ("libraries", &releases(&entry.libraries)),
        ("except", &releases(&entry.except)),
        ("rules", &entry.rules),
        ("operations", &entry.operations),
        ("fields", &entry.fields),
        ("cases", &entry.cases),
        ("messages", &entry.messages),
    ];
    let mut table = Table::from_iter([("id", &entry.id)]);
    for (key, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
        let mut list: Array = items.iter().collect();
        if list.to_string().len() > WIDTH {
            list.iter_mut().for_each(|item| item.decor_mut().set_prefix("\n    "));
            list.set_trailing("\n");
            list.set_trailing_comma(true);
        }
        table[key] = value(list);
    }
    table["example"] = value(&entry.example);
    table["reason"] = value(&entry.reason);
    format!("[[{KEY}]]\n{table}")
}
