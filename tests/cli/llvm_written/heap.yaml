---
# MemProfSummary:
#   Total contexts: 8
#   Total cold contexts: 0
#   Total hot contexts: 0
#   Maximum cold context total size: 0
#   Maximum warm context total size: 262144
#   Maximum hot context total size: 0
---
HeapProfileRecords:
  - GUID:            0xb97d21cd2ead29a1
    AllocSites:
      - Callstack:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 768
          MinAccessCount:  768
          MaxAccessCount:  768
          TotalSize:       1024
          MinSize:         1024
          MaxSize:         1024
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 75
          MinAccessDensity: 75
          MaxAccessDensity: 75
          TotalLifetimeAccessDensity: 75000
          MinLifetimeAccessDensity: 75000
          MaxLifetimeAccessDensity: 75000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
  - GUID:            0x6622c1d5b3977363
    AllocSites:
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
  - GUID:            0x5b4397717e3ab565
    AllocSites:
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
  - GUID:            0x1a2a8ddd89fb6bc5
    AllocSites:
      - Callstack:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 768
          MinAccessCount:  768
          MaxAccessCount:  768
          TotalSize:       1024
          MinSize:         1024
          MaxSize:         1024
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 75
          MinAccessDensity: 75
          MaxAccessDensity: 75
          TotalLifetimeAccessDensity: 75000
          MinLifetimeAccessDensity: 75000
          MaxLifetimeAccessDensity: 75000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
  - GUID:            0xc7404749b1039487
    AllocSites:
      - Callstack:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 768
          MinAccessCount:  768
          MaxAccessCount:  768
          TotalSize:       1024
          MinSize:         1024
          MaxSize:         1024
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 75
          MinAccessDensity: 75
          MaxAccessDensity: 75
          TotalLifetimeAccessDensity: 75000
          MinLifetimeAccessDensity: 75000
          MaxLifetimeAccessDensity: 75000
          AccessHistogramSize: 0
          AccessHistogram: 0
  - GUID:            0xe083affd44da2f8a
    AllocSites:
      - Callstack:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 768
          MinAccessCount:  768
          MaxAccessCount:  768
          TotalSize:       1024
          MinSize:         1024
          MaxSize:         1024
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 75
          MinAccessDensity: 75
          MaxAccessDensity: 75
          TotalLifetimeAccessDensity: 75000
          MinLifetimeAccessDensity: 75000
          MaxLifetimeAccessDensity: 75000
          AccessHistogramSize: 0
          AccessHistogram: 0
      - Callstack:
          - { Function: 0x467c158096f02c79, LineOffset: 1, Column: 17, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 3, Column: 24, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      64
          TotalAccessCount: 2112
          MinAccessCount:  33
          MaxAccessCount:  33
          TotalSize:       3072
          MinSize:         48
          MaxSize:         48
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 63
          NumSameDeallocCpu: 63
          DataTypeId:      0
          TotalAccessDensity: 4352
          MinAccessDensity: 68
          MaxAccessDensity: 68
          TotalLifetimeAccessDensity: 4352000
          MinLifetimeAccessDensity: 68000
          MaxLifetimeAccessDensity: 68000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
      - Frames:
          - { Function: 0x467c158096f02c79, LineOffset: 1, Column: 17, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 3, Column: 24, IsInlineFrame: false }
      - Frames:
          - { Function: 0xe083affd44da2f8a, LineOffset: 3, Column: 58, IsInlineFrame: false }
  - GUID:            0xf818003ecd9331cc
    AllocSites:
      - Callstack:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 768
          MinAccessCount:  768
          MaxAccessCount:  768
          TotalSize:       1024
          MinSize:         1024
          MaxSize:         1024
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 75
          MinAccessDensity: 75
          MaxAccessDensity: 75
          TotalLifetimeAccessDensity: 75000
          MinLifetimeAccessDensity: 75000
          MaxLifetimeAccessDensity: 75000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0xc7404749b1039487, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x1a2a8ddd89fb6bc5, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0xf818003ecd9331cc, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0xb97d21cd2ead29a1, LineOffset: 11, Column: 22, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 1, Column: 11, IsInlineFrame: false }
  - GUID:            0x606fc32d1de337d5
    AllocSites:
      - Callstack:
          - { Function: 0x467c158096f02c79, LineOffset: 1, Column: 17, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 1, Column: 29, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      10
          TotalAccessCount: 650
          MinAccessCount:  65
          MaxAccessCount:  65
          TotalSize:       480
          MinSize:         48
          MaxSize:         48
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 9
          NumSameDeallocCpu: 9
          DataTypeId:      0
          TotalAccessDensity: 1350
          MinAccessDensity: 135
          MaxAccessDensity: 135
          TotalLifetimeAccessDensity: 1350000
          MinLifetimeAccessDensity: 135000
          MaxLifetimeAccessDensity: 135000
          AccessHistogramSize: 0
          AccessHistogram: 0
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0x467c158096f02c79, LineOffset: 1, Column: 17, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 1, Column: 29, IsInlineFrame: false }
      - Frames:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
  - GUID:            0x963efe806aeda8b6
    AllocSites:
      - Callstack:
          - { Function: 0x963efe806aeda8b6, LineOffset: 0, Column: 55, IsInlineFrame: false }
          - { Function: 0xe083affd44da2f8a, LineOffset: 3, Column: 58, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      64
          TotalAccessCount: 0
          MinAccessCount:  0
          MaxAccessCount:  0
          TotalSize:       262144
          MinSize:         4096
          MaxSize:         4096
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 63
          NumSameDeallocCpu: 63
          DataTypeId:      0
          TotalAccessDensity: 0
          MinAccessDensity: 0
          MaxAccessDensity: 0
          TotalLifetimeAccessDensity: 0
          MinLifetimeAccessDensity: 0
          MaxLifetimeAccessDensity: 0
          AccessHistogramSize: 0
          AccessHistogram: 0
  - GUID:            0xa91ad1c958839696
    AllocSites:
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
  - GUID:            0x96ee3ad39661b8b7
    AllocSites:
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
  - GUID:            0x467c158096f02c79
    AllocSites:
      - Callstack:
          - { Function: 0x467c158096f02c79, LineOffset: 1, Column: 17, IsInlineFrame: true }
          - { Function: 0xe083affd44da2f8a, LineOffset: 3, Column: 24, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      64
          TotalAccessCount: 2112
          MinAccessCount:  33
          MaxAccessCount:  33
          TotalSize:       3072
          MinSize:         48
          MaxSize:         48
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 63
          NumSameDeallocCpu: 63
          DataTypeId:      0
          TotalAccessDensity: 4352
          MinAccessDensity: 68
          MaxAccessDensity: 68
          TotalLifetimeAccessDensity: 4352000
          MinLifetimeAccessDensity: 68000
          MaxLifetimeAccessDensity: 68000
          AccessHistogramSize: 0
          AccessHistogram: 0
      - Callstack:
          - { Function: 0x467c158096f02c79, LineOffset: 1, Column: 17, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 1, Column: 29, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      10
          TotalAccessCount: 650
          MinAccessCount:  65
          MaxAccessCount:  65
          TotalSize:       480
          MinSize:         48
          MaxSize:         48
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 9
          NumSameDeallocCpu: 9
          DataTypeId:      0
          TotalAccessDensity: 1350
          MinAccessDensity: 135
          MaxAccessDensity: 135
          TotalLifetimeAccessDensity: 1350000
          MinLifetimeAccessDensity: 135000
          MaxLifetimeAccessDensity: 135000
          AccessHistogramSize: 0
          AccessHistogram: 0
  - GUID:            0xcfb232998e319dd9
    AllocSites:
      - Callstack:
          - { Function: 0xcfb232998e319dd9, LineOffset: 3, Column: 45, IsInlineFrame: false }
          - { Function: 0xcfb232998e319dd9, LineOffset: 2, Column: 5, IsInlineFrame: false }
          - { Function: 0xcfb232998e319dd9, LineOffset: 2, Column: 5, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 6, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 8
          MinAccessCount:  8
          MaxAccessCount:  8
          TotalSize:       100
          MinSize:         100
          MaxSize:         100
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 8
          MinAccessDensity: 8
          MaxAccessDensity: 8
          TotalLifetimeAccessDensity: 8000
          MinLifetimeAccessDensity: 8000
          MaxLifetimeAccessDensity: 8000
          AccessHistogramSize: 0
          AccessHistogram: 0
      - Callstack:
          - { Function: 0xcfb232998e319dd9, LineOffset: 3, Column: 45, IsInlineFrame: false }
          - { Function: 0xcfb232998e319dd9, LineOffset: 2, Column: 5, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 6, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 8
          MinAccessCount:  8
          MaxAccessCount:  8
          TotalSize:       100
          MinSize:         100
          MaxSize:         100
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 8
          MinAccessDensity: 8
          MaxAccessDensity: 8
          TotalLifetimeAccessDensity: 8000
          MinLifetimeAccessDensity: 8000
          MaxLifetimeAccessDensity: 8000
          AccessHistogramSize: 0
          AccessHistogram: 0
      - Callstack:
          - { Function: 0xcfb232998e319dd9, LineOffset: 3, Column: 45, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 6, Column: 3, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      1
          TotalAccessCount: 8
          MinAccessCount:  8
          MaxAccessCount:  8
          TotalSize:       100
          MinSize:         100
          MaxSize:         100
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 0
          NumSameDeallocCpu: 0
          DataTypeId:      0
          TotalAccessDensity: 8
          MinAccessDensity: 8
          MaxAccessDensity: 8
          TotalLifetimeAccessDensity: 8000
          MinLifetimeAccessDensity: 8000
          MaxLifetimeAccessDensity: 8000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0xcfb232998e319dd9, LineOffset: 2, Column: 5, IsInlineFrame: false }
  - GUID:            0xdb956436e78dd5fa
    CallSites:
      - Frames:
          - { Function: 0xdb956436e78dd5fa, LineOffset: 3, Column: 3, IsInlineFrame: false }
      - Frames:
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
      - Frames:
          - { Function: 0xdb956436e78dd5fa, LineOffset: 6, Column: 3, IsInlineFrame: false }
  - GUID:            0x3c563a68ee7984da
    AllocSites:
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
    CallSites:
      - Frames:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
  - GUID:            0x641350101a8d9e3e
    AllocSites:
      - Callstack:
          - { Function: 0x641350101a8d9e3e, LineOffset: 25, Column: 27, IsInlineFrame: true }
          - { Function: 0x3c563a68ee7984da, LineOffset: 1, Column: 20, IsInlineFrame: true }
          - { Function: 0x6622c1d5b3977363, LineOffset: 3, Column: 20, IsInlineFrame: true }
          - { Function: 0x5b4397717e3ab565, LineOffset: 13, Column: 33, IsInlineFrame: true }
          - { Function: 0xa91ad1c958839696, LineOffset: 11, Column: 4, IsInlineFrame: true }
          - { Function: 0x96ee3ad39661b8b7, LineOffset: 1, Column: 9, IsInlineFrame: true }
          - { Function: 0x606fc32d1de337d5, LineOffset: 5, Column: 12, IsInlineFrame: false }
          - { Function: 0xdb956436e78dd5fa, LineOffset: 5, Column: 5, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount:      70
          TotalAccessCount: 1940
          MinAccessCount:  2
          MaxAccessCount:  64
          TotalSize:       10160
          MinSize:         8
          MaxSize:         512
          AllocTimestamp:  560
          DeallocTimestamp: 560
          TotalLifetime:   0
          MinLifetime:     0
          MaxLifetime:     0
          AllocCpuId:      1
          DeallocCpuId:    1
          NumMigratedCpu:  0
          NumLifetimeOverlaps: 0
          NumSameAllocCpu: 69
          NumSameDeallocCpu: 69
          DataTypeId:      0
          TotalAccessDensity: 1740
          MinAccessDensity: 12
          MaxAccessDensity: 37
          TotalLifetimeAccessDensity: 1740000
          MinLifetimeAccessDensity: 12000
          MaxLifetimeAccessDensity: 37000
          AccessHistogramSize: 0
          AccessHistogram: 0
...
