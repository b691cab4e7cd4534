"""Writes the workbooks beside it. Needs: pip install openpyxl xlsxwriter xlwt odfpy msoffcrypto-tool"""

import os
import struct
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import xlsxwriter
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile
from odf import opendocument, table, text
from openpyxl.utils.datetime import CALENDAR_MAC_1904, to_excel
from openpyxl.workbook.defined_name import DefinedName

os.chdir(os.path.dirname(os.path.abspath(__file__)))

# Every orders.* file has these rows from B3, with a title merged over B1:D1, D4:D5 merged, and an empty second sheet.
ROWS = [
    ["id", "code", "land", "price", "day", "at", "opens", "took", "paid"],
    [
        1,
        "007",
        "NA",
        0.1 + 0.2,
        date(2024, 2, 29),
        datetime(2024, 1, 31, 10, 30),
        time(8, 15),
        timedelta(hours=30),
        True,
    ],
    ["2", "12", None, 19.99, date(1999, 12, 31), datetime(2024, 2, 1), time(23, 59, 59), timedelta(minutes=5), False],
    [3.0, None, "Köln", -4, None, None, None, None, None],
]
CELLS = [(0, 1, "Orders")] + [
    (r + 2, c + 1, v) for r, row in enumerate(ROWS) for c, v in enumerate(row) if v is not None
]
MERGES = [(0, 0, 1, 3), (3, 4, 3, 3)]
FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def xlsx(name, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    sheet = book.active
    sheet.title = "Q1 orders"
    for row, column, value in CELLS:
        sheet.cell(row + 1, column + 1, value)
    for top, bottom, left, right in MERGES:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.create_sheet("Empty")
    book.defined_names["Codes"] = DefinedName("Codes", attr_text="'Q1 orders'!$B$3:$C$5")
    book.save(name)


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Q1 orders")
    for row, column, value in CELLS:
        style = xlwt.easyxf(num_format_str=FORMATS.get(type(value), "General"))
        sheet.write(row, column, to_excel(value) if type(value) in FORMATS else value, style)
    sheet.merged_ranges.extend(MERGES)
    book.add_sheet("Empty")
    book.save("orders.xls")


def ods():
    def cell(value, **spans):
        if isinstance(value, str):
            made = table.TableCell(valuetype="string", **spans)
            made.addElement(text.P(text=value))
            return made
        if isinstance(value, bool):
            return table.TableCell(valuetype="boolean", booleanvalue=value)
        if isinstance(value, date):
            return table.TableCell(valuetype="date", datevalue=value.isoformat())
        if isinstance(value, time):
            return table.TableCell(valuetype="time", timevalue=value.strftime("PT%HH%MM%SS"))
        if isinstance(value, timedelta):
            return table.TableCell(
                valuetype="time", timevalue="PT{}H{}M00S".format(*divmod(value // timedelta(minutes=1), 60))
            )
        return table.TableCell() if value is None else table.TableCell(valuetype="float", value=value)

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Q1 orders")
    values = {(row, column): value for row, column, value in CELLS}
    spans = {
        (t, left): dict(numberrowsspanned=b - t + 1, numbercolumnsspanned=r - left + 1) for t, b, left, r in MERGES
    }
    for row in range(6):
        line = table.TableRow()
        for column in range(10):
            line.addElement(cell(values.get((row, column)), **spans.get((row, column), {})))
        sheet.addElement(line)
    rest = table.TableRow(numberrowsrepeated=1048570)
    rest.addElement(table.TableCell(numbercolumnsrepeated=16384))
    sheet.addElement(rest)
    names = table.NamedExpressions()
    names.addElement(table.NamedRange(name="Codes", cellrangeaddress="$'Q1 orders'.$B$3:.$C$5"))
    for element in [sheet, table.Table(name="Empty"), names]:
        book.spreadsheet.addElement(element)
    book.save("orders.ods")


def xlsb():
    """No Python library writes this format, so these are its fewest records."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def record(kind, body=b""):
        return varint(kind) + varint(len(body)) + body

    def wide(string):
        return struct.pack("<I", len(string)) + string.encode("utf-16le")

    styles = {date: 1, datetime: 1, time: 1, timedelta: 2}
    sheet = record(0x81) + record(0x94, struct.pack("<4I", 0, 5, 1, 9)) + record(0x91)
    for row, column, value in CELLS:
        start = struct.pack("<II", column, styles.get(type(value), 0))
        sheet += record(0, struct.pack("<I", row) + bytes(13))
        if isinstance(value, str):
            sheet += record(6, start + wide(value))
        elif isinstance(value, bool):
            sheet += record(4, start + bytes([value]))
        else:
            sheet += record(5, start + struct.pack("<d", to_excel(value) if type(value) in styles else value))
    sheet += record(0x92) + record(0xB1, struct.pack("<I", len(MERGES)))
    sheet += b"".join(record(0xB0, struct.pack("<4I", *merge)) for merge in MERGES) + record(0xB2) + record(0x82)
    formats = b"".join(record(0x2F, struct.pack("<HH", 0, code) + bytes(12)) for code in [0, 22, 46])
    listed = record(0x9C, struct.pack("<II", 0, 1) + wide("r1") + wide("Q1 orders"))
    relation = '<Relationships><Relationship Id="r1" Type="%s" Target="%s"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile("orders.xlsb", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("_rels/.rels", relation % (kinds + "officeDocument", "xl/workbook.bin"))
        book.writestr("xl/_rels/workbook.bin.rels", relation % (kinds + "worksheet", "worksheets/sheet1.bin"))
        book.writestr("xl/workbook.bin", record(0x83) + record(0x8F) + listed + record(0x90) + record(0x84))
        book.writestr("xl/styles.bin", record(0x269, struct.pack("<I", 3)) + formats + record(0x26A))
        book.writestr("xl/worksheets/sheet1.bin", sheet)


def formulas():
    """One library leaves out a formula's result, and the other gives 0."""
    book = openpyxl.Workbook()
    book.active.append(["a", "twice"])
    book.active.append([21, "=A2*2"])
    book.save("no-result.xlsx")
    with xlsxwriter.Workbook("zero-result.xlsx") as book:
        sheet = book.add_worksheet("Sheet")
        sheet.write_row(0, 0, ["a", "twice"])
        sheet.write_row(1, 0, [21, "=A2*2"])


xlsx("orders.xlsx")
xlsx("orders-1904.xlsx", CALENDAR_MAC_1904)
xls()
ods()
xlsb()
formulas()
with open("orders.xlsx", "rb") as plain, open("locked.xlsx", "wb") as locked:
    OOXMLFile(plain).encrypt("password", locked)
