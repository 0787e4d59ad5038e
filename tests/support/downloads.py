"""Small invented downloads in each cohort's layout. Every id, date and score is made up.

Each function lays one out under `root`, with empty image files, and returns `root`.
"""

import json
from pathlib import Path
from textwrap import dedent

N3 = "MPR__GradWarp__B1_Correction__N3"
UNIFORM = "Coreg,_Avg,_Std_Img_and_Vox_Siz,_Uniform_Resolution"


def write(root, name, text=""):
    """Write a file. In a `.tsv`, commas stand for tabs."""
    path = Path(root, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = dedent(text).lstrip("\n")
    path.write_text(text.replace(",", "\t") if name.endswith(".tsv") else text, encoding="utf-8")
    return path


def ida_image(root, subject, description, date, image, *, kind="MR", study="ADNI", dicom=False):
    """Add a series as the archive names it. The time in the file's name is not the scan's."""
    folder = f"{study}/{subject}/{description}/{date}_10_15_00.0/I{image}"
    stem = f"{study}_{subject}_{kind}_{description}_Br_20240311101500123"
    if not dicom:
        return write(root, f"{folder}/{stem}_S1_I{image}.nii")
    for number in (1, 2):
        write(root, f"{folder}/{stem}_{number}_S1_I{image}.dcm")
    return Path(root, folder)


def adni(root):
    """9001 converts at a visit without a scan, 9002 gets another dementia, 19003 stays CN."""
    write(root, "tables/ADNIMERGE_05Mar2025.csv", """
        RID,PTID,VISCODE,EXAMDATE,EXAMDATE_bl,AGE,PTGENDER,APOE4,DX_bl,DX,MMSE,AV45,ABETA,TAU,FAQ
        9001,999_S_9001,bl,2012-03-01,2012-03-01,70.0,Female,1,LMCI,MCI,27,,<200,310.5,2
        9001,999_S_9001,m06,2012-09-01,2012-03-01,70.0,Female,1,LMCI,,-4,,,,
        9001,999_S_9001,m12,2013-03-01,2012-03-01,70.0,Female,1,LMCI,MCI,26,,,,4
        9001,999_S_9001,m24,2014-03-01,2012-03-01,70.0,Female,1,LMCI,Dementia,22,,,,9
        9001,999_S_9001,m36,2015-03-01,2012-03-01,70.0,Female,1,LMCI,Dementia,19,,,,15
        9002,998_S_9002,bl,2012-05-01,2012-05-01,75.5,Male,0,EMCI,MCI,28,1.02,>1700,200,1
        9002,998_S_9002,m12,2013-05-20,2012-05-01,75.5,Male,0,EMCI,Dementia,23,,,,8
        """)  # fmt: skip
    write(root, "tables/All_Subjects_DXSUM_05Mar2025.csv", """
        PHASE,PTID,RID,VISCODE,VISCODE2,EXAMDATE,DIAGNOSIS,DXDDUE,DXAD,DXOTHDEM
        ADNI2,999_S_9001,9001,v03,bl,2012-03-01,2,-4,-4,-4
        ADNI2,999_S_9001,9001,v11,m12,2013-03-01,2,-4,-4,-4
        ADNI2,999_S_9001,9001,v21,m24,2014-03-01,3,1,-4,-4
        ADNI2,998_S_9002,9002,v03,bl,2012-05-01,2,-4,-4,-4
        ADNI2,998_S_9002,9002,v11,m12,2013-06-01,3,2,-4,-4
        ADNI4,999_S_19003,19003,4_sc,sc,2023-07-10,1,NA,NA,NA
        ADNI4,381_S_10001,10001,4_sc,sc,2023-07-10,1,NA,NA,NA
        """)  # fmt: skip
    write(root, "tables/PTDEMOG.csv", """
        RID,VISCODE,VISDATE,PTGENDER,PTDOB,PTDOBYY,PTEDUCAT
        19003,4_sc,2023-07-10,-4,,,
        19003,4_bl,2023-08-10,1,07/1953,1953-01-01,16
        """)  # fmt: skip
    write(root, "tables/UCBERKELEY_AMY_6MM_05Mar2025.csv", """
        PTID,RID,SCANDATE,TRACER,qc_flag,AMYLOID_STATUS,CENTILOIDS,SUMMARY_SUVR
        999_S_9001,9001,2012-03-20,FBP,2,1,80,1.42
        999_S_19003,19003,2023-07-20,FBB,1,0,-4,0.98
        998_S_9002,9002,2012-05-10,FBP,0,1,99,1.6
        """)  # fmt: skip
    write(root, "tables/UCBERKELEY_TAU_6MM.csv", """
        PTID,RID,SCANDATE,TRACER,qc_flag,META_TEMPORAL_SUVR
        999_S_9001,9001,2012-04-02,FTP,2,1.61
        """)  # fmt: skip
    write(root, "tables/MRIQC.csv", """
        image_id,ParticipantID,StudyDate,ScannerManufacturer,ScannerModel,MagneticFieldStrength
        100,999_S_9001,2012-02-10,Siemens,TrioTim,2.89362
        130,999_S_9001,2015-03-05,SIEMENS,TrioTim,3
        """)  # fmt: skip
    write(root, "my scans_3_05_2025.csv", """
        "Image Data ID","Subject","Group","Sex","Age","Visit","Modality","Description","Acq Date"
        "I101","999_S_9001","AD","F","70","sc","MRI","MPR; GradWarp; N3","2/10/2012"
        """)  # fmt: skip
    ida_image(root, "999_S_9001", "MPRAGE", "2012-02-10", 100, dicom=True)
    ida_image(root, "999_S_9001", N3, "2012-02-10", 101)
    ida_image(root, "999_S_9001", f"AV45_{UNIFORM}", "2012-03-20", 110, kind="PT")
    ida_image(root, "999_S_9001", f"AV1451_{UNIFORM}", "2012-04-02", 120, kind="PT")
    ida_image(root, "999_S_9001", "MPRAGE", "2015-03-05", 130, dicom=True)
    ida_image(root, "998_S_9002", N3, "2012-05-01", 200)
    ida_image(root, "999_S_19003", "Accelerated_Sagittal_MPRAGE", "2023-07-12", 300, dicom=True)
    ida_image(root, "381_S_10001", "Accelerated_Sagittal_MPRAGE", "2023-07-12", 400, dicom=True)
    return root


def tadpole(root):
    """ADNI's 9001 again, and 9004, whose truth in D4 is AD."""
    write(root, "TADPOLE_D1_D2.csv", """
        RID,PTID,VISCODE,D1,D2,EXAMDATE,DX_bl,DXCHANGE,AGE,PTGENDER,DX,ADAS13,Ventricles,ICV
        9001,999_S_9001,bl,1,0,2012-03-01,LMCI,2,70,Female,MCI,18,30000,1500000
        9001,999_S_9001,m24,1,0,2014-03-01,LMCI,5,70,Female,MCI to Dementia,-4.0, ,-4
        9004,999_S_9004,bl,1,1,2015-01-01,CN,1,80,Male,NL,9,40000,1600000
        9004,999_S_9004,m24,1,1,2017-01-01,CN,4,80,Male, ,14,,
        """)  # fmt: skip
    write(root, "TADPOLE_D1_D2_Dict.csv", "FLDNAME,TEXT\nRID,Participant roster id\n")
    write(root, "TADPOLE_D3.csv", """
        RID,VISCODE,EXAMDATE,DX,AGE,PTGENDER,ADAS13,MMSE,Ventricles,ICV
        9004,m24,2017-01-01,NL to MCI,82,Male,14,27,,
        """)  # fmt: skip
    write(root, "TADPOLE_D4_corr.csv", """
        RID,CognitiveAssessmentDate,Diagnosis,AGE,ADAS13,ScanDate,Ventricles
        9004,2019-01-01,AD,84.0,30,2019-01-20,0.031
        """)  # fmt: skip
    return root


def oasis_image(root, subject, day, kind="MR", run=1):
    session = f"{subject}_{kind}_d{day:04d}"
    stem = f"sub-{subject}_ses-d{day:04d}"
    if kind == "MR":
        return write(root, f"{session}/anat{run}/{stem}_run-0{run}_T1w.nii.gz")
    return write(root, f"{session}/pet{run}/NIFTI/{stem}_acq-{kind}_run-0{run}_pet.nii.gz")


def oasis3(root):
    """OAS39001 goes from MCI to AD. OAS39002, seen on the same days, stays CN."""
    tables = "OASIS3_data_files/scans/{0}/resources/csv/files/OASIS3_{0}.csv".format
    write(root, tables("demographics"), """
        OASISID,AgeatEntry,GENDER,EDUC,APOE,HAND
        OAS39001,70.0,2,16,34,R
        OAS39002,60.0,1,12,33,R
        """)  # fmt: skip
    write(root, tables("UDSb4_cdr"), """
        OASISID,OASIS_session_label,days_to_visit,age at visit,MMSE,CDRTOT,CDRSUM,dx1
        OAS39001,OAS39001_UDSb4_d0000,0000,70.0,27,0.5,1.5,uncertain dementia
        OAS39001,OAS39001_UDSb4_d0800,0800,72.19,22,1,5,AD dem w/depresss
        OAS39002,OAS39002_UDSb4_d-002,-2,60.0,30,0,0,Cognitively normal
        OAS39002,OAS39002_UDSb4_d0800,0800,62.19,29,0,0,.
        """)  # fmt: skip
    write(root, tables("UDSd1_diagnoses"), """
        OASISID,OASIS_session_label,days_to_visit,NORMCOG,DEMENTED,IMPNOMCI,MCIAMEM,PROBAD,alzdis
        OAS39001,OAS39001_UDSd1_d0000,0,0,0,0,1,,
        OAS39001,OAS39001_UDSd1_d0800,800,0,1,,,1,
        """)  # fmt: skip
    write(root, tables("amyloid_centiloid"), """
        subject_id,oasis_session_id,tracer,Centiloid_fSUVR_TOT_CORTMEAN
        OAS39001,OAS39001_AV45_d0150,AV45,18.0
        OAS39002,OAS39002_PIB_d0123,PIB,18.0
        """)  # fmt: skip
    write(root, tables("MR_json"), """
        label,Manufacturer,ManufacturersModelName,MagneticFieldStrength
        OAS39001_MR_d0123,,,
        OAS39001_MR_d0123,Siemens,TrioTim,3
        """)  # fmt: skip
    oasis_image(root, "OAS39001", 123)
    oasis_image(root, "OAS39001", 123, run=2)
    oasis_image(root, "OAS39001", 150, "AV45")
    folder = "OAS39002_MR_d0123/scans/anat2-T1w/resources"
    write(root, f"{folder}/NIFTI/files/sub-OAS39002_sess-d0123_T1w.nii.gz")
    sidecar = {"Manufacturer": "Siemens", "ManufacturersModelName": "Sonata"}
    write(root, f"{folder}/BIDS/files/sub-OAS39002_sess-d0123_T1w.json",
          json.dumps(sidecar | {"MagneticFieldStrength": 1.494}))  # fmt: skip
    return root


def aibl(root):
    """RID 9001, who is not ADNI's 9001, converts. RID 9002 has a diagnosis that AIBL calls 7."""
    tables = {
        "pdxconv": "DXCURREN\n9001,1,bl,2\n9001,1,m18,2\n9001,1,m72,3\n9002,2,bl,7",
        "ptdemog": "PTGENDER,PTDOB\n9001,1,bl,2,/1941\n9002,2,bl,1,/1950",
        "mmse": "EXAMDATE,MMSCORE\n9001,1,bl,01/02/2010,27\n9001,1,m18,-4,-4\n"
        "9001,1,m72,01/02/2016,20\n9002,2,bl,03/04/2010,25",
        "cdr": "EXAMDATE,CDGLOBAL\n9001,1,bl,01/02/2010,0.5\n9001,1,m18,07/02/2011,0.5",
        "apoeres": "APGEN1,APGEN2\n9001,1,bl,4,4\n9002,2,bl,-4,-4",
        "mri3meta": "EXAMDATE,MMCONDCT\n9001,1,bl,02/01/2010,1",
        "mrimeta": "EXAMDATE,MMCONDCT\n9001,1,bl,02/01/2010,0\n9002,2,bl,03/05/2010,1",
        "flutemeta": "EXAMDATE,PMATTEN,PMNOTE\n9001,1,bl,02/01/2010,measured, CT,-4",
    }
    for name, text in tables.items():
        write(root, f"Data_extract_3.3.0/aibl_{name}_01-Jun-2018.csv", f"RID,SITEID,VISCODE,{text}")
    for subject, description, date, image, kind in [
        ("9001", "MPRAGE_ADNI_confirmed", "2010-02-01", 1, "MR"),
        ("9001", "MPRAGE_ADNI_confirmed_REPEAT", "2010-02-01", 2, "MR"),
        ("9001", "Axial_T2_TSE", "2010-02-01", 3, "MR"),
        ("9001", "summed_img", "2010-02-01", 4, "PT"),
        ("9002", "MPRAGE_SAG_ISO_p2", "2010-03-05", 5, "MR"),
    ]:
        ida_image(root, subject, description, date, image, kind=kind, study="AIBL", dicom=True)
    return root


def miriad(root):
    """901 has AD, a retest pair, and skips to visit 10. 188 is a control."""
    write(root, "someone_3_5_2025_10_15_00.csv", """
        Label,Project,Date,Subject,M/F,Age,Type,Scanner,Scans
        miriad_901_1_MR_1,MIRIAD,,miriad_901,F,70.00,,,T1(1)
        miriad_901_1_MR_2,MIRIAD,,miriad_901,F,70.01,,,T1(1)
        miriad_901_10_MR_1,MIRIAD,,miriad_901,F,72.00,,,T1(1)
        miriad_188_1_MR_1,MIRIAD,,miriad_188,M,65.25,,,T1(1)
        """)  # fmt: skip
    write(root, "someone_3_5_2025_10_16_00.csv", """
        id,Label,Subject,Gender,MMSE,memory,orientation
        E1,miriad_901_1_MMSE,miriad_901,female,19,1,1
        """)  # fmt: skip
    write(root, "someone_3_5_2025_10_17_00.csv", "Subject,Gender,Hand,YOB\nmiriad_901,F,,1930\n")
    for name in ("901_AD_F_01_MR_1", "901_AD_F_01_MR_2", "901_AD_F_10_MR_1", "188_HC_M_01_MR_1"):
        write(root, f"miriad/miriad_{name[:8]}/miriad_{name}/miriad_{name}.nii")
    return root


def bids(root):
    """sub-01's session `b` comes before `a`, and has two tracers. sub-02 has no session level."""
    write(root, "dataset_description.json", '{"Name": "Invented", "BIDSVersion": "1.11.0"}')
    write(root, "participants.tsv", """
        participant_id,sex,age,diagnosis,Years of education
        sub-01,FEMALE,70,n/a,12
        sub-02,m,89+,CN,n/a
        """)  # fmt: skip
    write(root, "sub-01/sub-01_sessions.tsv", """
        session_id,acq_time,diagnosis,MMSE
        ses-a,1922-01-01T09:00:00,AD,21
        ses-b,1920-01-01T09:00:00,MCI,27
        """)  # fmt: skip
    write(root, "T1w.json", '{"Manufacturer": "GE MEDICAL", "MagneticFieldStrength": 3}')
    write(root, "sub-01/ses-b/anat/sub-01_ses-b_T1w.json", '{"ManufacturersModelName": "MR750"}')
    write(root, "sub-01/ses-b/pet/sub-01_ses-b_pet.json", '{"TracerName": "[18F]Florbetaben"}')
    for name in (
        "sub-01/ses-a/anat/sub-01_ses-a_T1w.nii.gz",
        "sub-01/ses-b/anat/sub-01_ses-b_T1w.nii",
        "sub-01/ses-b/anat/sub-01_ses-b_T2w.nii.gz",
        "sub-01/ses-b/pet/sub-01_ses-b_pet.nii.gz",
        "sub-01/ses-b/pet/sub-01_ses-b_trc-18FAV1451_pet.nii.gz",
        "sub-02/anat/sub-02_T1w.nii.gz",
        "derivatives/x/sub-02/anat/sub-02_desc-preproc_T1w.nii.gz",
    ):
        write(root, name)
    return root


def clinica(root):
    """ADNI's 9001 as Clinica converts it, in `BIDS` and `CAPS`, with no examination dates."""
    subject, space = "sub-ADNI999S9001", "space-MNI152NLin2009cSym"
    write(root, "BIDS/participants.tsv", f"""
        participant_id,alternative_id_1,sex,age_bl,site,diagnosis_sc
        {subject},999_S_9001,F,70,999,LMCI
        """)  # fmt: skip
    write(root, f"BIDS/{subject}/{subject}_sessions.tsv", """
        session_id,examination_date,diagnosis,MMSE
        ses-M108,n/a,AD,18
        ses-M00,n/a,MCI,27
        ses-M24,n/a,MCI,26
        """)  # fmt: skip
    for session, source in (("ses-M00", "_T1w"), ("ses-M108", "")):
        stem, folder = f"{subject}_{session}", f"CAPS/subjects/{subject}/{session}"
        write(root, f"BIDS/{subject}/{session}/anat/{stem}_T1w.nii.gz")
        write(root, f"BIDS/{subject}/{session}/anat/{stem}_T1w.json", '{"Manufacturer": "Philips"}')
        for crop in ("", "_desc-Crop"):
            write(root, f"{folder}/t1_linear/{stem}{source}_{space}{crop}_res-1x1x1_T1w.nii.gz")
        pet = f"{folder}/pet_linear/{stem}_trc-18FAV45_{space}_desc-Crop_res-1x1x1"
        write(root, f"{pet}_suvr-cerebellumPons2_pet.nii.gz")
    write(root, f"{pet}_suvr-pons_pet.nii.gz")
    return root
