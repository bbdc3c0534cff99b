//! Edits page content. Chromium writes each operator at the end of a line, so there is no need to parse it.

use std::collections::HashSet;

use lopdf::{Dictionary, Document, Object, ObjectId};

use crate::pdf::{Fault, deflated, dictionary_of, name};

/// Marks whatever is painted outside a tag, such as backgrounds, headers and page numbers, as an artifact.
/// Returns what only the author can change.
pub(super) fn mark_artifacts(document: &mut Document) -> Result<Option<String>, Fault> {
    let tagged_forms = forms_with_tags(document);
    // Each stream, with the object that has its resources.
    let mut pending: Vec<(ObjectId, ObjectId)> = (document.page_iter())
        .flat_map(|page| {
            document
                .get_page_contents(page)
                .into_iter()
                .map(move |stream| (stream, page))
        })
        .collect();
    let mut seen = HashSet::new();
    let mut is_drawn_twice = false;
    while let Some((id, owner)) = pending.pop() {
        let forms = x_objects(document, document.get_object(owner)?);
        let content = document.get_object(id)?.as_stream()?.get_plain_content()?;
        let marked = with_artifacts(&content, |name| {
            let form = forms.and_then(|forms| forms.get(name).and_then(Object::as_reference).ok());
            let form = form.filter(|form| tagged_forms.contains(form));
            match form {
                Some(form) if seen.insert(form) => pending.push((form, form)),
                Some(_) => is_drawn_twice = true,
                None => {}
            }
            form.is_some()
        });
        replace_content(document, id, &marked)?;
    }
    let advice = "Remove the CSS or SVG mask from text and pictures: it draws their tags twice.";
    Ok(is_drawn_twice.then(|| advice.into()))
}

/// `has_own_tags` is asked about each form that is drawn outside a tag.
fn with_artifacts(content: &[u8], mut has_own_tags: impl FnMut(&[u8]) -> bool) -> Vec<u8> {
    let mut marked = Vec::with_capacity(content.len() * 5 / 4);
    // For each open marked-content sequence, whether it is a tag or an artifact.
    let mut open: Vec<bool> = Vec::new();
    let mut in_path = false;
    for line in content.split(|byte| *byte == b'\n') {
        let mut words = line
            .trim_ascii_end()
            .rsplit(|byte| *byte == b' ' || *byte == b'>');
        let operator = words.next().unwrap_or_default();
        let (starts, ends) = match operator {
            b"BDC" | b"BMC" => {
                open.push(
                    line.starts_with(b"/Artifact")
                        || memchr::memmem::find(line, b"/MCID").is_some(),
                );
                (false, false)
            }
            b"EMC" => {
                open.pop();
                (false, false)
            }
            _ if open.contains(&true) => (false, false),
            b"m" | b"re" => (!std::mem::replace(&mut in_path, true), false),
            b"f" | b"f*" | b"S" | b"s" | b"B" | b"B*" | b"b" | b"b*" | b"n" => {
                (false, std::mem::take(&mut in_path))
            }
            b"Do"
                if words
                    .next()
                    .and_then(|word| word.strip_prefix(b"/"))
                    .is_some_and(&mut has_own_tags) =>
            {
                (false, false)
            }
            b"Do" | b"Tj" | b"TJ" | b"sh" => (true, true),
            _ => (false, false),
        };
        if starts {
            marked.extend_from_slice(b"/Artifact BMC\n");
        }
        marked.extend_from_slice(line);
        marked.extend_from_slice(if ends { b"\nEMC\n" } else { b"\n" });
    }
    marked
}

/// Those that have tagged content, and those that draw one that has.
fn forms_with_tags(document: &Document) -> HashSet<ObjectId> {
    let is_form = |object: &Object| {
        object
            .as_stream()
            .is_ok_and(|stream| name(&stream.dict, b"Subtype") == b"Form")
    };
    let mut tagged = HashSet::new();
    // A form is written, and so numbered, before any that draws it.
    for (id, form) in document
        .objects
        .iter()
        .filter(|(_, object)| is_form(object))
    {
        let mut drawn = x_objects(document, form)
            .into_iter()
            .flat_map(Dictionary::iter);
        if dictionary_of(form).is_some_and(|form| form.has(b"StructParents"))
            || drawn.any(|(_, inner)| {
                inner
                    .as_reference()
                    .is_ok_and(|inner| tagged.contains(&inner))
            })
        {
            tagged.insert(*id);
        }
    }
    tagged
}

fn x_objects<'a>(document: &'a Document, owner: &'a Object) -> Option<&'a Dictionary> {
    let resources = document
        .get_dict_in_dict(dictionary_of(owner)?, b"Resources")
        .ok()?;
    document.get_dict_in_dict(resources, b"XObject").ok()
}

/// Chromium maps a glyph that is no single character, such as a ligature, to U+0000, and gives the real text beside
/// it in the content. PDF/UA forbids that code point and the byte-order marks.
pub(super) fn replace_invalid_unicode(document: &mut Document) -> Result<(), Fault> {
    let maps: Vec<ObjectId> = (document.objects.values())
        .filter_map(|font| {
            font.as_dict()
                .ok()?
                .get(b"ToUnicode")
                .ok()?
                .as_reference()
                .ok()
        })
        .collect();
    for id in maps {
        let map = document.get_object(id)?.as_stream()?.get_plain_content()?;
        let map = String::from_utf8_lossy(&map);
        let replaced = map
            .replace("> <0000>\n", "> <FFFD>\n")
            .replace("> <FFFE>\n", "> <FFFD>\n")
            .replace("> <FEFF>\n", "> <2060>\n");
        if replaced != map {
            replace_content(document, id, replaced.as_bytes())?;
        }
    }
    Ok(())
}

fn replace_content(document: &mut Document, id: ObjectId, content: &[u8]) -> Result<(), Fault> {
    let stream = document.get_object_mut(id)?.as_stream_mut()?;
    *stream = deflated(std::mem::take(&mut stream.dict), content)?;
    Ok(())
}
