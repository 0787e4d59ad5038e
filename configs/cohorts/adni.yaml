# ADNI. A `file` pattern must match the whole name without its extension; letter case is ignored.
# Columns go from our name to the names that downloads use. The first one present is read.
amends: common
people: adni
dates: month first
missing: [-4, -1]
scores: [mmse, cdr_sum, adas13, hippocampus, ventricles_icv]  # kept from adnimerge or dxsum
withdrawn: '381_S_10\d{3}'
codes:
  sex: {1: M, 2: F}
  diagnosis:
    1: CN
    2: MCI
    3: AD
    # TADPOLE writes changes, of which the last word holds.
    NL to MCI: MCI
    NL to Dementia: AD
    MCI to NL: CN
    MCI to Dementia: AD
    Dementia to NL: CN
    Dementia to MCI: MCI
  former_diagnosis: {1: CN, 2: MCI, 3: AD}
  dxchange: {1: CN, 7: CN, 9: CN, 2: MCI, 4: MCI, 8: MCI, 3: AD, 5: AD, 6: AD}

# Positive above: av45 and fbb (ADNIMERGE's SUVR), csf_ptau, and a tau tracer such as flortaucipir
# (meta-temporal SUVR). Positive up to: csf_abeta and fdg. Without a cut-off there is no status.
cutoffs: {av45: 1.11, fbb: 1.08}

# Patterns on a series' description, in which all punctuation counts as a space.
series:
  mri: 'mp ?rage|\bmpr\b|spgr|\bm?t1'
  pet: 'coreg|co registered|\bpet\b|fdg|av ?45|fbb|pib|av ?1451'
  exclude: 'mask|early|calibration|locali[sz]er|scout|survey|field map|flair|hippocamp|phantom'
  avoid: ['\bnd\b', 'repeat|\brpt\b|\bmpr r\b', 'accel|grappa|sense']
  prefer:
    - n3
    - b1 correction
    - gradwarp
    - scaled
    - uniform 6mm
    - uniform res
    - standardized|std img
    - averaged
    - co registered
patterns:
  tracer:
    'av ?45|florbetapir|\bfbp\b': florbetapir
    '\bfbb\b|florbetaben': florbetaben
    '\bpib\b': pib
    '\bnav': nav4694
    'av ?1451|flortaucipir|\bftp\b': flortaucipir
    'mk ?6240': mk6240
    'pi ?2620': pi2620
    'fdg|^coreg|^co registered': fdg

tables:
  adnimerge:
    file: '(.*_)?ADNIMERGE([_ ][\d(].*)?'
    required: [rid, date, diagnosis]
    columns:
      rid: RID
      ptid: PTID
      visit: VISCODE
      date: EXAMDATE
      baseline_date: EXAMDATE_bl
      age: AGE
      sex: PTGENDER
      education: PTEDUCAT
      apoe4: APOE4
      diagnosis: DX
      dxchange: DXCHANGE
      mmse: MMSE
      cdr_sum: CDRSB
      adas13: ADAS13
      fdg: FDG
      av45: AV45
      fbb: FBB
      csf_abeta: ABETA
      csf_tau: TAU
      csf_ptau: PTAU
      ventricles: Ventricles
      hippocampus: Hippocampus
      icv: ICV
  dxsum:
    file: '(.*_)?DXSUM(_PDXCONV(_ADNIALL)?)?([_ ][\d(].*)?'
    required: [rid, date]
    columns:
      rid: RID
      ptid: PTID
      visit: [VISCODE2, VISCODE]
      date: EXAMDATE
      diagnosis: DIAGNOSIS
      dxchange: DXCHANGE
      former_diagnosis: DXCURREN
      cause: DXDDUE
      ad: DXAD
      other_dementia: DXOTHDEM
  ptdemog:
    file: '(.*_)?PTDEMOG([_ ][\d(].*)?'
    required: [rid, sex]
    columns: {rid: RID, ptid: PTID, sex: PTGENDER, birth: PTDOB, birth_year: PTDOBYY, education: PTEDUCAT}
  amyloid:
    file: '(.*_)?UCBERKELEY_AMY_6MM([_ ][\d(].*)?'
    required: [rid, date, tracer]
    columns:
      rid: RID
      ptid: PTID
      date: SCANDATE
      tracer: TRACER
      qc: qc_flag
      amyloid: AMYLOID_STATUS
      centiloid: CENTILOIDS
      suvr: SUMMARY_SUVR
  tau:
    file: '(.*_)?UCBERKELEY_TAU_6MM([_ ][\d(].*)?'
    required: [rid, date, tracer]
    columns: {rid: RID, ptid: PTID, date: SCANDATE, tracer: TRACER, qc: qc_flag, suvr: META_TEMPORAL_SUVR}
  truth:
    file: 'TADPOLE_D4(_corr)?'
    required: [rid, date, diagnosis]
    columns:
      rid: RID
      date: CognitiveAssessmentDate
      diagnosis: Diagnosis
      age: AGE
      adas13: ADAS13
      scan_date: ScanDate
      ventricles_icv: Ventricles
  # Users name these two exports themselves, so their headers identify them.
  collection:
    required: [image, ptid, date]
    columns: {image: Image Data ID, ptid: Subject, date: Acq Date, modality: Modality}
  search:
    required: [image, ptid, protocol]
    columns: {image: Image ID, ptid: Subject ID, date: Study Date, modality: Modality, protocol: Imaging Protocol}
  key_mri:
    file: '(.*_)?Key_MRI([_ ][\d(].*)?'
    required: [image, ptid, date]
    columns: {image: image_id, ptid: subject_id, date: image_date}
  mriqc:
    file: '(.*_)?MRIQC([_ ][\d(].*)?'
    required: [image, ptid]
    columns:
      image: image_id
      ptid: ParticipantID
      date: StudyDate
      manufacturer: ScannerManufacturer
      model: ScannerModel
      tesla: MagneticFieldStrength
  pet_images:
    file: '(.*_)?PET_Images([_ ][\d(].*)?'
    required: [image, ptid]
    columns:
      image: image_id
      ptid: subject_id
      date: pet_date
      tracer: pet_radiopharm
      manufacturer: pet_mfr
      model: pet_mfr_model
