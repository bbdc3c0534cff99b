//! PDF/UA wants each link annotation described, and inside a `Link` element. Chromium leaves out those in a header or
//! footer, and those that the page gives another role.

use std::collections::HashSet;

use lopdf::{Object, ObjectId, Result, dictionary, text_string};

use super::tree::Tree;
use crate::pdf::{items, name};

pub(super) fn tag_links(tree: &mut Tree) -> Result<()> {
    let links = page_links(tree)?;
    let tagged = keep_only_proper_references(tree, &links.iter().map(|(_, link)| *link).collect());
    let root = tree.document.get_dictionary(tree.root)?;
    let parent_tree = root.get(b"ParentTree")?.as_reference()?;
    let mut next_key = root.get(b"ParentTreeNextKey")?.as_i64()?;
    let mut elements = Vec::new();
    for (page, link) in links {
        let annotation = tree.document.get_dictionary(link)?;
        let action = tree.document.get_dict_in_dict(annotation, b"A");
        let address = action.and_then(|action| action.get(b"URI")).cloned();
        let description = address.unwrap_or_else(|_| {
            text_string(&format!(
                "#{}",
                String::from_utf8_lossy(name(annotation, b"Dest"))
            ))
        });
        tree.element(link)?.set("Contents", description);
        tree.element(page)?.set("Tabs", "S");
        if tagged.contains(&link) {
            continue;
        }
        let reference = dictionary! {"Type" => "OBJR", "Obj" => link, "Pg" => page};
        let element = tree.add("Link", tree.top, vec![reference.into()])?;
        tree.element(link)?.set("StructParent", next_key);
        let entries = tree
            .element(parent_tree)?
            .get_mut(b"Nums")?
            .as_array_mut()?;
        entries.extend([Object::from(next_key), element.into()]);
        next_key += 1;
        elements.push(element.into());
    }
    tree.element(tree.root)?.set("ParentTreeNextKey", next_key);
    tree.append(tree.top, elements)
}

/// Each annotation, after its page.
fn page_links(tree: &Tree) -> Result<Vec<(ObjectId, ObjectId)>> {
    let mut links = Vec::new();
    for page in tree.document.page_iter() {
        for link in items(
            tree.document,
            tree.document.get_dictionary(page)?,
            b"Annots",
        ) {
            links.push((page, link.as_reference()?));
        }
    }
    Ok(links)
}

/// Drops the tree's references to annotations, but for those from a `Link` to one of `links`, which it returns.
fn keep_only_proper_references(tree: &mut Tree, links: &HashSet<ObjectId>) -> HashSet<ObjectId> {
    let mut tagged = HashSet::new();
    for element in
        (tree.document.objects.values_mut()).filter_map(|object| object.as_dict_mut().ok())
    {
        let is_link = name(element, b"S") == b"Link";
        let mut keeps = |kid: &Object| match kid
            .as_dict()
            .and_then(|kid| kid.get(b"Obj")?.as_reference())
        {
            Ok(annotation) => is_link && links.contains(&annotation) && tagged.insert(annotation),
            Err(_) => true,
        };
        match element.get_mut(b"K") {
            Ok(Object::Array(kids)) => kids.retain(keeps),
            Ok(only) if !keeps(only) => *only = Object::Array(Vec::new()),
            _ => {}
        }
    }
    tagged
}
