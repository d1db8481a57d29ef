module picket

go 1.19
