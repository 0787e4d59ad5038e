"""Writes DICOM series, as a scanner's export would hold them."""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage


def write_series(folder, data, affine, series=1, first_instance=1, **fields):
    """Write a RAS-ordered volume as axial slices of whole numbers."""
    folder.mkdir(exist_ok=True)
    lps = np.diag([-1, -1, 1, 1]) @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    for k in range(data.shape[2]):
        image, number = Dataset(), first_instance + k
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        pixels = np.ascontiguousarray(data[:, :, k].T.round(), np.uint16)
        image.set_pixel_data(pixels, "MONOCHROME2", 16)
        usual = {
            "SOPClassUID": MRImageStorage,
            "SOPInstanceUID": f"2.25.3.{series}.{number}",
            "ImageType": ["ORIGINAL", "PRIMARY"],
            "Modality": "MR",
            "StudyDate": "20200101",
            "StudyTime": "120000",
            "StudyInstanceUID": "2.25.1",
            "SeriesInstanceUID": f"2.25.2.{series}",
            "SeriesNumber": series,
            "InstanceNumber": number,
            "SliceThickness": round(spacing[2], 6),
            "PixelSpacing": spacing[1::-1].round(6).tolist(),
            "ImagePositionPatient": (lps[:3] @ [0, 0, k, 1]).round(6).tolist(),
            "ImageOrientationPatient": (lps[:3, :2] / spacing[:2]).T.ravel().round(6).tolist(),
        }
        image.update(usual | fields)
        image.save_as(folder / f"{series}-{number:04}.dcm", enforce_file_format=True)
    return folder
