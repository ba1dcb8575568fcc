includes: [dgat-table4-presets.yaml, parts/search-space.yaml, parts/seven-backbones.yaml]
title: "DGAT, Table 4: seven backbones under EERM's protocols"
description: >
  The paper ran out of memory with EERM on EERMArxiv. Its EERMCora and EERMPhoto came from an unseeded generator, so ours
  are other draws.
