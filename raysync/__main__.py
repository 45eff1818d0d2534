from raysync.cli import main

main()
