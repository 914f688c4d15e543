# bisect-xla try configs/checks/upstream.yaml 2025-04-25    lists the live bucket, and installs and runs one nightly
# bisect-xla try configs/checks/upstream.yaml bad@source    compiles pytorch and xla in upstream's image, and runs them
good: 2025-04-20
bad: 2025-04-26

reproducer:
  command: python add.py
