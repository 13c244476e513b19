"""Write the Western letters and common signs of Matplotlib's DejaVu Sans as fonts of their own.

python tools/export_font.py
"""

from pathlib import Path

from fontTools import subset
from matplotlib import get_data_path

SOURCE = Path(get_data_path(), "fonts", "ttf")
TARGET = Path(__file__).resolve().parents[1] / "src" / "microarray" / "report" / "font_data"
LETTERS = [*range(0x20, 0x7F), *range(0xA0, 0x100), *range(0x2013, 0x2027), *map(ord, "−≤≥→₂₁₀")]
NOTICE = """\
These fonts hold the Western letters and common signs of DejaVu Sans
(https://dejavu-fonts.github.io), unchanged. tools/export_font.py takes them from Matplotlib's copy.
The font's licence follows.

"""

if __name__ == "__main__":
    options = subset.Options(glyph_names=True, notdef_outline=True, name_IDs=["*"])
    # The layout tables take longest to embed, and the plain `kern` table spaces letters as well.
    options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]
    options.legacy_kern = True
    TARGET.mkdir(exist_ok=True)
    for name in "DejaVuSans.ttf", "DejaVuSans-Bold.ttf":
        with subset.load_font(SOURCE / name, options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(unicodes=LETTERS)
            subsetter.subset(font)
            subset.save_font(font, TARGET / name, options)
    licence = (SOURCE / "LICENSE_DEJAVU").read_text("utf-8")
    (TARGET / "NOTICE.txt").write_text(NOTICE + licence, "utf-8")
