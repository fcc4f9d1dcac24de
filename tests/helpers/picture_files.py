"""Makes and compares the files of pictures, for several test files."""

import io

import numpy as np
from PIL import Image, ImageCms

from tests.helpers import PAIR

PHOTO = Image.open(PAIR).resize((192, 96))


def saved(image, file_format="PNG", **options):
    image.save(file := io.BytesIO(), file_format, **options)
    return file.getvalue()


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b.convert("RGB"), float)).mean()


def swapped_profile():
    """Red and blue change places."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
