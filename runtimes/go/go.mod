module foretrace

go 1.19
