// A Hebrew, an Arabic and a Japanese sample of each design in the gallery.

import { readFileSync } from "node:fs";

export const LANGUAGES = JSON.parse(readFileSync(new URL("languages.json", import.meta.url), "utf8"));

/** The data for a design, as the API gives the design, in the words of one language. */
export function sampleOf({ slug, schema }, words) {
  const { locale, currency, address, details, notes } = words;
  const number = "2027-0042";
  const items = [{ description: words.course, quantity: 2, unit_price: 1250 }, { description: words.sequel, quantity: 1, unit_price: 480 }];
  const business = { name: words.business, address, email: "billing@fieldnote.example", tax_id: "51-1234567" };
  const sale = { business, number, items, discount_percent: 10, tax_rate: 17, tax_label: words.tax, currency, notes };
  const party = (name) => ({ name, street: address.replace("\n", " "), postcode: "150-0001", city: words.city, country: words.country, vat_id: "DE123456789" });
  const dates = { issued_on: "2027-01-15", due_on: "2027-02-14" };
  const data = {
    "client-invoice": { ...sale, ...dates, client: { name: words.client, address } },
    receipt: { ...sale, paid_on: dates.issued_on, customer: words.client },
    "e-invoice": {
      seller: { ...party(words.business), iban: "DE89370400440532013000" },
      buyer: party(words.client),
      items: items.map((item) => ({ ...item, details, vat_rate: 17 })),
      ...{ number, currency, notes, ...dates },
    },
    certificate: {
      ...{ issuer: words.business, title: words.title, recipient: words.person, reason: words.reason, achievement: words.course, details, number },
      issued_on: dates.issued_on,
      signers: [{ name: words.person, role: words.role }, { name: words.client }],
    },
    "link-card": { title: words.course, summary: details, label: words.topic, site: words.business, address: "fieldnote.example/journal" },
  }[slug];
  const known = schema.properties.labels?.properties;
  const labels = known && Object.fromEntries(Object.entries(words.labels).filter(([key]) => key in known));
  return { ...data, locale, labels };
}

/** Fills each text and list of the data to this share of its limit, by repeating `text`. */
export function filled(schema, data, share, text) {
  if (schema.items) return Array.from({ length: schema.maxItems }, () => filled(schema.items, data[0], share, text));
  if (schema.maxLength) return text.repeat(50).slice(0, Math.ceil(schema.maxLength * share));
  if (!schema.properties) return data;
  return Object.fromEntries(Object.entries(schema.properties).map(([key, inner]) => [key, key === "labels" ? data[key] : filled(inner, data[key], share, text)]));
}
