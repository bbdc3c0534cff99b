"""Reads Factur-X PDFs as their receiver would, with no code of Renderhook's, and prints what it finds as JSON.

The XML is checked against the official schema and business rules, which come with the factur-x package.
"""

import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import zxingcpp
from facturx import get_xml_from_pdf
from lxml import etree
from saxonche import PySaxonProcessor

RULES = Path(str(files("facturx"))) / "xsd_and_schematron" / "facturx-en16931"


def qr_codes(pdf):
    image = subprocess.run(["pdftoppm", "-gray", "-r", "150", "-l", "1", pdf], capture_output=True, check=True).stdout
    _, size, _, pixels = image.split(b"\n", 3)
    width, height = map(int, size.split())
    return [code.text for code in zxingcpp.read_barcodes(memoryview(pixels).cast("B", (height, width)))]


schema = etree.XMLSchema(file=str(RULES / "Factur-X_EN16931.xsd"))
saxon = PySaxonProcessor(license=False)
rules = saxon.new_xslt30_processor().compile_stylesheet(stylesheet_file=str(RULES / "FACTUR-X_EN16931.xslt"))
results = []
for pdf in sys.argv[1:]:
    name, xml = get_xml_from_pdf(Path(pdf).read_bytes(), check_xsd=False, check_schematron=False)
    invoice = etree.fromstring(xml)
    schema.validate(invoice)
    report = rules.transform_to_string(xdm_node=saxon.parse_xml(xml_text=xml.decode(), encoding="UTF-8"))
    report = etree.fromstring(report.encode())
    broken = ["".join(rule.itertext()).strip() for rule in report.iter("{*}failed-assert", "{*}successful-report")]
    results.append(
        {
            "name": name,
            "rules_run": len(list(report.iter("{*}fired-rule"))),
            "faults": [error.message for error in schema.error_log] + broken,
            "buyer": invoice.findtext(".//{*}BuyerTradeParty/{*}Name"),
            "tax": invoice.findtext(".//{*}TaxTotalAmount"),
            "due": invoice.findtext(".//{*}DuePayableAmount"),
            "qr_codes": qr_codes(pdf),
        }
    )
print(json.dumps(results))
