resources:
  - ../../base
nameSuffix: -staging
