"""Write reports/journal.docx, the style of the Word files: Pandoc's own, as a manuscript.

It has Times New Roman in black, double spacing, numbered lines and pages, and small tables.
Usage: python reports/scripts/journal_style.py
"""

import io
import re
import subprocess
import zipfile
from pathlib import Path

FONT = '<w:rFonts w:ascii="Times New Roman" w:hAnsi="Times New Roman" w:cs="Times New Roman" />'
FOOTER = (
    '<w:ftr xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:p><w:pPr>'
    '<w:jc w:val="center" /></w:pPr><w:fldSimple w:instr="PAGE" /></w:p></w:ftr>'
)
FOOTER_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.footer+xml"
FOOTER_ROLE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footer"
PAGE = (
    '<w:sectPr><w:footerReference w:type="default" r:id="rId99" />'
    '<w:pgSz w:w="11906" w:h="16838" /><w:pgMar w:top="1418" w:right="1304" '
    'w:bottom="1418" w:left="1304" w:header="709" w:footer="709" w:gutter="0" />'
    '<w:lnNumType w:countBy="1" w:restart="continuous" /></w:sectPr>'
)
CHANGES = {
    "word/styles.xml": [
        (r"<w:rFonts [^>]*Theme[^>]*/>", FONT),
        (r"<w:color [^>]*themeColor[^>]*/>", '<w:color w:val="000000" />'),
        (
            r'(styleId="BodyText".*?<w:spacing )[^>]*/>',
            r'\1w:after="120" w:line="480" w:lineRule="auto" />',
        ),
        (
            r'(styleId="Compact".*?<w:spacing )[^>]*/>\s*</w:pPr>',
            r'\1w:before="36" w:after="36" w:line="240" w:lineRule="auto" /></w:pPr>'
            '<w:rPr><w:sz w:val="18" /></w:rPr>',
        ),
    ],
    "word/document.xml": [(r"<w:sectPr ?/>|<w:sectPr>.*?</w:sectPr>", PAGE)],
    "word/_rels/document.xml.rels": [
        (
            "(?=</Relationships>)",
            f'<Relationship Id="rId99" Type="{FOOTER_ROLE}" Target="footer1.xml" />',
        )
    ],
    "[Content_Types].xml": [
        ("(?=</Types>)", f'<Override PartName="/word/footer1.xml" ContentType="{FOOTER_TYPE}" />')
    ],
}

command = ["quarto", "pandoc", "--print-default-data-file", "reference.docx"]
default = zipfile.ZipFile(io.BytesIO(subprocess.run(command, capture_output=True).stdout))
with zipfile.ZipFile(Path(__file__).parents[1] / "journal.docx", "w", zipfile.ZIP_DEFLATED) as file:
    for name in default.namelist():
        content = default.read(name).decode()
        for pattern, replacement in CHANGES.get(name, []):
            content, changed = re.subn(pattern, replacement, content, flags=re.DOTALL)
            assert changed, pattern
        file.writestr(name, content)
    file.writestr("word/footer1.xml", FOOTER)
