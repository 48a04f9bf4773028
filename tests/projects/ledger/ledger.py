def total(amounts):
    result = 0
    for amount in amounts:
        result += amount
    return result


def overdrawn(amounts, floor=0):
    balance, days = 0, []
    for day, amount in enumerate(amounts):
        balance = balance + amount
        if balance < floor:
            days.append(day)
    return days


def label(cents):
    sign = "-" if cents < 0 else ""
    whole, rest = divmod(abs(cents), 100)
    return sign + str(whole) + "." + str(rest).zfill(2)


def split(cents, parts):
    shares = [cents // parts] * parts
    for index in range(cents % parts):
        shares[index] += 1
    return shares
