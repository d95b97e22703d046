repo:
  namespace: mpianalyze
  api: v2.0
