//! The structure tree. A page decides how deep it is, so nothing here recurses.

use lopdf::{Dictionary, Document, Object, ObjectId, Result, dictionary};

use super::tables;
use crate::pdf::{items, name};

/// The roles of PDF 1.7 that mean in Chromium's files what they mean in the standard.
const KEPT_ROLES: [&str; 36] = [
    "Annot",
    "Art",
    "BibEntry",
    "BlockQuote",
    "Caption",
    "Code",
    "Div",
    "Document",
    "Figure",
    "Formula",
    "H1",
    "H2",
    "H3",
    "H4",
    "H5",
    "H6",
    "Index",
    "L",
    "LBody",
    "LI",
    "Lbl",
    "Link",
    "NonStruct",
    "P",
    "Part",
    "Quote",
    "RT",
    "Reference",
    "Ruby",
    "Sect",
    "Span",
    "TD",
    "TH",
    "TR",
    "Table",
    "RP",
];
/// These only group, so their children count as their parent's.
const TRANSPARENT_ROLES: [&str; 3] = ["NonStruct", "Div", "Part"];

pub(super) struct Tree<'a> {
    pub document: &'a mut Document,
    /// The `StructTreeRoot`.
    pub root: ObjectId,
    /// Its one child.
    pub top: ObjectId,
}

impl<'a> Tree<'a> {
    /// `None` if nothing in the document has a tag.
    pub fn of(document: &'a mut Document) -> Option<Self> {
        let root = document
            .catalog()
            .ok()?
            .get(b"StructTreeRoot")
            .ok()?
            .as_reference()
            .ok()?;
        let top = items(document, document.get_dictionary(root).ok()?, b"K")
            .first()?
            .as_reference()
            .ok()?;
        Some(Self {
            document,
            root,
            top,
        })
    }

    /// Returns what the author has to change.
    pub fn repair(&mut self) -> Result<Vec<String>> {
        self.standardise_roles();
        let mut faults = Vec::new();
        let mut heading_level = 0;
        // Each element, with the role of the nearest one above it that is not transparent.
        let mut pending = vec![(self.top, "")];
        while let Some((id, parent)) = pending.pop() {
            match (self.role(id), parent) {
                ("LI", "L") => self.give_item_a_body(id)?,
                ("TD" | "TH", "TR") | ("TR", "Table") => {}
                ("LI" | "TD" | "TH" | "TR", _) => self.element(id)?.set("S", "Sect"),
                ("L", _) => self.wrap_strays(id, &["LI", "L"], &["LBody", "LI"])?,
                ("Table", _) => faults.extend(tables::make_regular(self, id)?),
                ("Figure" | "Formula", _) if !self.has_description(id) => {
                    // A <figure> only holds a picture and its caption.
                    if self.children(id).next().is_some() {
                        self.element(id)?.set("S", "Sect");
                    } else {
                        faults.push(
                            "Give each picture and formula alt text or an aria-label.".into(),
                        );
                    }
                }
                (role, _) if let Some(Ok(level)) = role.strip_prefix('H').map(str::parse::<u8>) => {
                    if level > heading_level + 1 {
                        faults.push(match heading_level {
                            0 => format!("Make the first heading an <h1>, not an <h{level}>."),
                            _ => format!("Skip no heading level: an <h{level}> follows an <h{heading_level}>."),
                        });
                    }
                    heading_level = level;
                }
                _ => {}
            }
            let role = Some(self.role(id)).filter(|role| !TRANSPARENT_ROLES.contains(role));
            pending.extend(
                self.children(id)
                    .rev()
                    .map(|child| (child, role.unwrap_or(parent))),
            );
        }
        Ok(faults)
    }

    /// Chromium also uses roles of PDF 2.0, and calls the picture of a form control a form field.
    fn standardise_roles(&mut self) {
        for element in self
            .document
            .objects
            .values_mut()
            .filter_map(|object| object.as_dict_mut().ok())
        {
            if element.has_type(b"StructElem") && kept_role(element).is_none() {
                let role = match name(element, b"S") {
                    b"THead" | b"TBody" | b"TFoot" => "NonStruct",
                    b"Aside" | b"Note" | b"FENote" | b"TOC" | b"TOCI" => "Sect",
                    b"H" | b"Title" => "P",
                    _ => "Span",
                };
                if name(element, b"S") == b"Form" {
                    element.remove(b"A");
                }
                element.set("S", role);
            }
        }
    }

    fn has_description(&self, id: ObjectId) -> bool {
        let text = self
            .document
            .get_dictionary(id)
            .and_then(|element| element.get(b"Alt")?.as_str());
        text.is_ok_and(|text| !text.is_empty())
    }

    fn give_item_a_body(&mut self, item: ObjectId) -> Result<()> {
        let is_body = |kid: &Object| {
            kid.as_reference()
                .is_ok_and(|kid| !["Lbl", "LBody"].contains(&self.role(kid)))
        };
        let (body, mut kids): (Vec<_>, Vec<_>) = self.kids(item).iter().cloned().partition(is_body);
        if !body.is_empty() {
            kids.push(self.add("LBody", item, body)?.into());
            self.element(item)?.set("K", kids);
        }
        Ok(())
    }

    /// Puts each child that has none of the `allowed` roles inside new elements, innermost first.
    pub fn wrap_strays(
        &mut self,
        parent: ObjectId,
        allowed: &[&str],
        wrappers: &[&str],
    ) -> Result<()> {
        let first = self.children(parent).next();
        let may_have_caption = self.role(parent) != "TR";
        let mut kids = self.kids(parent).to_vec();
        for kid in &mut kids {
            let Ok(id) = kid.as_reference() else { continue };
            let is_caption = may_have_caption && Some(id) == first && self.role(id) == "Caption";
            if !is_caption
                && !self
                    .significant([id])
                    .iter()
                    .all(|inner| allowed.contains(&self.role(*inner)))
            {
                for role in wrappers {
                    *kid = self.add(role, parent, vec![kid.clone()])?.into();
                }
            }
        }
        self.element(parent)?.set("K", kids);
        Ok(())
    }

    /// Makes an element that takes over `kids`. The caller lists it in its parent.
    pub fn add(&mut self, role: &str, parent: ObjectId, kids: Vec<Object>) -> Result<ObjectId> {
        let id = self.document.new_object_id();
        for kid in kids.iter().filter_map(|kid| kid.as_reference().ok()) {
            self.element(kid)?.set("P", id);
        }
        let element = dictionary! {"Type" => "StructElem", "S" => role, "P" => parent, "K" => kids};
        self.document.set_object(id, element);
        Ok(id)
    }

    pub fn append(&mut self, parent: ObjectId, more: Vec<Object>) -> Result<()> {
        let kids = [self.kids(parent), &more].concat();
        self.element(parent)?.set("K", kids);
        Ok(())
    }

    pub fn element(&mut self, id: ObjectId) -> Result<&mut Dictionary> {
        self.document.get_dictionary_mut(id)
    }

    pub fn role(&self, id: ObjectId) -> &'static str {
        self.document
            .get_dictionary(id)
            .ok()
            .and_then(kept_role)
            .unwrap_or_default()
    }

    /// Elements, pieces of content and annotations.
    pub fn kids(&self, id: ObjectId) -> &[Object] {
        let element = self.document.get_dictionary(id);
        element.map_or(&[], |element| items(self.document, element, b"K"))
    }

    /// The elements among its kids.
    pub fn children(&self, id: ObjectId) -> impl DoubleEndedIterator<Item = ObjectId> {
        self.kids(id)
            .iter()
            .filter_map(|kid| kid.as_reference().ok())
    }

    /// These elements, with each transparent one replaced by its children.
    pub fn significant(&self, elements: impl IntoIterator<Item = ObjectId>) -> Vec<ObjectId> {
        let mut pending = Vec::from_iter(elements);
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            if TRANSPARENT_ROLES.contains(&self.role(id)) {
                pending.extend(self.children(id));
            } else {
                found.push(id);
            }
        }
        found.reverse();
        found
    }
}

fn kept_role(element: &Dictionary) -> Option<&'static str> {
    let role = name(element, b"S");
    KEPT_ROLES.into_iter().find(|kept| kept.as_bytes() == role)
}
