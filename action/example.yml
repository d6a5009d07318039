# A workflow for .github/workflows/. In place of `./`, name this repository and a release of it.
name: bugjury
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: bugjury-${{ github.event.pull_request.number }}
jobs:
  hunt:
    # A fork's pull request gets no secret under this event.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          fail-on: high
