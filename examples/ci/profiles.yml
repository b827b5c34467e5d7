# A history of profiles in an S3 bucket, for a program in app.cpp. Copy this file to
# .github/workflows/, and put your own build and workload in the steps that record.
# docs/ci.md explains the jobs, and lists the variables and secrets to set.
name: Profiles

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
    tags: ['v*']
  schedule:
    - cron: '17 3 * * *'

permissions: {}

defaults:
  run:
    shell: bash

env:
  HISTORY: ${{ vars.PROFILE_HISTORY }}
  AWS_REGION: ${{ vars.AWS_REGION }}

jobs:
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write
    env:
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      # memprof-db's script packaging/build makes the package and its checksum. Build them once, and
      # put the package where the jobs can download it.
      - &install
        name: Install memprof-db
        env:
          URL: ${{ vars.MEMPROF_DB_DEB_URL }}
          SHA256: ${{ vars.MEMPROF_DB_DEB_SHA256 }}
        run: |
          command -v memprof-db && exit 0
          package=$(mktemp --suffix .deb)
          curl --fail --silent --show-error --location --output "$package" "$URL"
          sha256sum --check <<<"$SHA256  $package"
          sudo dpkg --install "$package"

      # The label has the number, since the author chooses the branch's name and could call it main.
      - name: Record
        run: |
          clang++ -O2 -g app.cpp -o app
          memprof-db record --label "branch=pr-$NUMBER" --label series=gate -- ./app

      # Only the steps that reach the bucket get its keys. For a fork they are empty.
      - name: Share the run, and look for a baseline
        id: share
        env: &keys
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          [[ -n $AWS_ACCESS_KEY_ID ]] || exit 0
          memprof-db export --parquet -o "$HISTORY"
          memprof-db runs --db "$HISTORY" --format csv >runs.csv
          if grep -q '[",]branch=main[",]' runs.csv; then
            echo "baseline=shared" >>"$GITHUB_OUTPUT"
          fi

      # GitHub checks out the merge of the pull request, whose first parent is main.
      # This run stays on the machine.
      - name: Record main here, for a fork or a new history
        if: steps.share.outputs.baseline != 'shared'
        run: |
          git checkout --quiet HEAD^1
          clang++ -O2 -g app.cpp -o app
          memprof-db record --label branch=main -- ./app

      - name: Check
        env:
          MEMPROF_DB: ${{ steps.share.outputs.baseline == 'shared' && env.HISTORY || 'memprof.db' }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          sides=("branch=main,latest" "branch=pr-$NUMBER,commit=$GITHUB_SHA,latest")
          memprof-db report "${sides[@]}" --measure bytes -o report.html
          memprof-db check "${sides[@]}" --measure bytes --max-growth 10% --min-change 1MiB --format markdown |
            tee comment.md "$GITHUB_STEP_SUMMARY"

      # A fork's token cannot comment, so its result is only in the job's summary.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [[ -s comment.md ]] || echo '**Profile check could not compare.** See the log of the job.' >comment.md
          gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.html

  main:
    if: github.event_name == 'push' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    # One at a time, so that the latest run is of the latest commit.
    concurrency: profiles-of-main
    steps:
      - *checkout
      - *install

      - name: Record the heap, for the gate
        run: |
          clang++ -O2 -g app.cpp -o app
          memprof-db record --label branch=main --label series=heap -- ./app

      - name: Record counters, for the release
        run: |
          flags=$(memprof-db flags record --with counters)
          # shellcheck disable=SC2086
          clang++ -O2 $flags app.cpp -o app
          memprof-db record --label branch=main --label series=counters -- ./app

      - name: Share the runs
        env: *keys
        run: memprof-db export --parquet -o "$HISTORY"

  retention:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    env:
      KEEP: ${{ vars.PROFILE_KEEP || '200' }}
    steps:
      - *install

      - name: Remove old runs
        env: *keys
        run: |
          memprof-db prune --keep-last "$KEEP" --per series --db "$HISTORY"
          memprof-db compact --db "$HISTORY"

  release:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - *checkout
      - *install

      # The runs become a series of their own, so retention keeps what the manifest needs.
      - name: Export the profile
        env: *keys
        run: |
          series="series=$GITHUB_REF_NAME"
          memprof-db label add "$series" --runs branch=main,kind=counter,last:5 --db "$HISTORY"
          memprof-db export --indexed --runs "$series" --db "$HISTORY" -o app.profdata --manifest app.json

      - name: Build with it
        run: |
          flags=$(memprof-db flags use --profile app.profdata)
          # shellcheck disable=SC2086
          clang++ -O2 $flags app.cpp -o app

      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            app
            app.profdata
            app.json
